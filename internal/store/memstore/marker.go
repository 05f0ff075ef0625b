package memstore

import (
	"context"
	"strconv"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// markerSource implements recovery.Source.
type markerSource struct{ *Store }

func (s markerSource) Look(ctx context.Context) (seen recovery.Sight, err error) {
	err = s.atomically(ctx, func() error {
		seen = recovery.Sight{Marker: s.marker, Now: s.now.UnixMilli(), Server: s.serverID(), Instance: s.serverID()}
		if s.marker.Created != 0 && s.marker.Server != seen.Server {
			seen.Suspicion = backend.CauseServerChanged
		}
		if s.marker.Created == 0 && !s.emptiedAt.IsZero() {
			seen.Suspicion, seen.LostBy = backend.CauseEmptyStart, s.emptiedAt.UnixMilli()+1
		}
		return nil
	})
	return seen, err
}

func (s markerSource) Replace(ctx context.Context, seen recovery.Sight, next recovery.Marker) (replaced bool, err error) {
	err = s.atomically(ctx, func() error {
		if replaced = s.marker.Written == seen.Marker.Written; replaced {
			s.marker = next
		}
		return nil
	})
	return replaced, err
}

func (s *Store) serverID() string { return strconv.Itoa(s.server) }

func (s *Store) passes(pass recovery.Pass) bool {
	return pass.WaitUntil == s.marker.WaitUntil && pass.Instance == s.serverID()
}

func (s *session) checkMarker(ctx context.Context, loss *backend.Loss) (backend.Recovery, error) {
	if s.store.cfg.IgnoreLosses {
		loss = nil
	}
	return s.keeper.Check(ctx, s.client, loss)
}

// connection is a store as one process reaches it.
type connection struct {
	*Store
	keeper *recovery.Keeper
	older  bool
}

// Connect gives a backend with its own memory of the marker, as each process has
// that opens a real store.
func (s *Store) Connect() backend.Backend {
	return connection{Store: s, keeper: recovery.NewKeeper(markerSource{s}, s.cfg.RecoveryWait)}
}

// ConnectOlder is Connect for a node that knows nothing of queues.
func (s *Store) ConnectOlder() backend.Backend {
	c := s.Connect().(connection)
	c.older = true
	return c
}
