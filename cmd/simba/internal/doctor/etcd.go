package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

type etcdServer struct {
	anyServer
	cluster storeconn.Etcd
	Options
}

func (s etcdServer) checks() []Probe {
	return []Probe{{"members", s.members}, {"compaction", s.compaction}, {"session-timeout", s.sessionTimeout}}
}

func (s etcdServer) members(ctx context.Context) Finding {
	versions, err := s.cluster.CheckMembers(ctx)
	if err == nil {
		return fine("each member answers, and its version is safe: %s", strings.Join(versions, ", "))
	}
	found := Finding{Warn, strings.ReplaceAll(err.Error(), "\n", "; "), "Mend those members, or take them out of the URL."}
	if errors.Is(err, backend.ErrRefused) && strings.Join(versions, "") != "" {
		found.Status = Fail
	}
	return found
}

func (s etcdServer) compaction(ctx context.Context) Finding {
	used, compacted, err := s.cluster.Space(ctx)
	switch {
	case err != nil:
		return unknown(err, notTried.Fix)
	case !compacted:
		return Finding{Warn, fmt.Sprintf("the history has never been compacted, so each grant adds to the %d MiB in use until etcd takes no more writes", used>>20),
			"Start each member with --auto-compaction-retention=1h. If it has that, this passes once the cluster is an hour old."}
	}
	return fine("the history has been compacted, and %d MiB are in use", used>>20)
}

func (s etcdServer) sessionTimeout(ctx context.Context) Finding {
	granted, err := s.cluster.TimeToLive(ctx, s.Lease)
	if err != nil {
		return unknown(err, notTried.Fix)
	}
	found := fine("the server grants %v for a lease of %v", granted, s.Lease)
	if granted >= s.Lease+time.Second {
		return Finding{Warn, found.Detail + ", so failover takes longer", fmt.Sprintf("Use a lease of %v, or lower --election-timeout.", granted)}
	}
	return found
}

func (etcdServer) hints() (name, fix string) {
	return "watch", "Let no proxy buffer or end etcd's streams."
}

func (etcdServer) grants() string {
	return "Give the user a role with: etcdctl role grant-permission ROLE --prefix readwrite PREFIX/"
}

func (s etcdServer) mendStamp(name string, token int64) string {
	return fmt.Sprintf("Run: etcdctl put %q %019d", s.cluster.FloorOf(name), token)
}

func (s etcdServer) forget(ctx context.Context, name string) error {
	return s.cluster.DeleteName(ctx, name)
}
