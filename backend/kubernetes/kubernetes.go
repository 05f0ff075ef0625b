// Package kubernetes keeps Simba's sessions and names in the Leases of one namespace. It needs
// no custom resource and no controller, and leaves every other Lease alone.
//
// Importing the package registers URLs that find the cluster as kubectl and a pod do:
//
//	kubernetes:
//	kubernetes:NAMESPACE?kubeconfig=PATH&context=NAME
//
// The account needs get, list, watch, create, update and delete on leases.coordination.k8s.io.
//
// The API server expires nothing. So whoever wants a name first deletes its holder's session, on
// condition that the session is unchanged since a whole lease ago. docs/kubernetes.md has the argument.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// New returns a backend on the Leases of a namespace, which must exist. It copies the
// configuration, and ignores its timeout and its rate limit, which could hold up a keep-alive.
//
// It does not call the server, and needs no closing. The backend is also a
// [backend.Validator], a [backend.Lister] and a [backend.Breaker].
func New(config *rest.Config, namespace string, opts ...Option) backend.Backend {
	s := defaultSettings()
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return newStore(config, namespace, s)
}

type store struct {
	settings
	api       *api
	keeper    *recovery.Keeper
	sightings sightings
	cache     cache
	// stateTurns keeps a burst of reads and writes of state from queueing in front of every grant and release.
	stateTurns *semaphore.Weighted
	// marker is as it was last read.
	marker atomic.Pointer[recovery.Marker]
	// nextSweep is the marker's, in milliseconds since the Unix epoch.
	nextSweep atomic.Int64

	mu       sync.Mutex
	sessions map[*session]struct{}
}

func newStore(config *rest.Config, namespace string, given settings) *store {
	s := &store{settings: given, api: newAPI(config, namespace), stateTurns: semaphore.NewWeighted(maxRequests / 2), sessions: map[*session]struct{}{}}
	s.api.invalid = cmp.Or(s.api.invalid, given.validate())
	s.keeper = recovery.NewKeeper(markerSource{s}, given.recoveryWait)
	return s
}

func (s *store) Validate() error { return s.api.invalid }

func (s *store) remember(opened *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[opened] = struct{}{}
}

func (s *store) forget(closed *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.sessions, closed); len(s.sessions) == 0 {
		s.api.closeIdleConnections()
	}
}

// owned is a store that was opened by URL.
type owned struct {
	*store
	backend.Description
}

// Close ends the sessions that are still open.
func (o owned) Close() (err error) {
	o.mu.Lock()
	sessions := slices.Collect(maps.Keys(o.sessions))
	o.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	for _, open := range sessions {
		err = errors.Join(err, open.Close(ctx))
	}
	o.api.close()
	return err
}
