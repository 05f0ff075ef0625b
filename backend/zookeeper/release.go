package zookeeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// trustFor is the age below which a lease is released without reading its node first. If
// someone deletes a lease by hand and leaves its anchor, a release could delete the next
// holder's lease. The read makes that unlikely, but would double a brief lock's release time.
const trustFor = 50 * time.Millisecond

func (s *session) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	leases := slices.Clone(req.Leases)
	_, err := call(ctx, s, s.releasing, func(link *zkconn.Link) (none struct{}, _ error) {
		held, err := s.stillHeld(ctx, link, leases, trustFor)
		if err == nil {
			err = inBatches(ctx, held, maxBatch, func(batch []grant) error { return s.free(ctx, batch) })
		}
		if err == nil {
			err = s.endReservations(ctx, s.ledger.lostAmong(leases))
		}
		return none, err
	})
	if errors.Is(err, backend.ErrSessionExpired) {
		for _, lease := range leases {
			if e, token := s.ledger.find(s.leases.child(lease.Name)); token != 0 && token == lease.Token {
				s.ledger.lose(e)
			}
		}
	} else if err != nil {
		return backend.ReleaseResult{}, err
	}
	return backend.ReleaseResult{Lost: s.ledger.settleLosses(leases)}, nil
}

// grant is an entry that was seen to hold its lease.
type grant struct {
	*entry
	lease backend.Lease
}

// stillHeld keeps the leases that the session has with those tokens. It does not
// read the nodes of those younger than trust.
func (s *session) stillHeld(ctx context.Context, link *zkconn.Link, leases []backend.Lease, trust time.Duration) ([]grant, error) {
	var doubtful []*entry
	verify := s.verify
	for _, lease := range leases {
		switch e, token := s.ledger.find(s.leases.child(lease.Name)); {
		case e == nil:
		case token == 0:
			doubtful, verify = append(doubtful, e), s.confirmAndVerify
		case token == lease.Token && time.Since(e.made) >= trust:
			doubtful = append(doubtful, e)
		}
	}
	if err := verify(ctx, link, doubtful); err != nil {
		return nil, err
	}
	held := make([]grant, 0, len(leases))
	for _, lease := range leases {
		if e, token := s.ledger.find(s.leases.child(lease.Name)); token != 0 && token == lease.Token {
			held = append(held, grant{e, lease})
		}
	}
	return held, nil
}

// free deletes each lease with its anchor. No other grant has that anchor, so the
// transaction fails if it comes too late.
func (s *session) free(ctx context.Context, batch []grant) error {
	entries, ops := make([]*entry, 0, len(batch)), make([]any, 0, 2*len(batch))
	for _, g := range batch {
		entries, ops = append(entries, g.entry), append(ops, deletion(g.anchor), deletion(g.node))
	}
	s.ledger.countReleases(+1, entries...)
	_, err := s.conn.Multi(ops...)
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrSessionExpired) {
		s.ledger.countReleases(-1, entries...)
	}
	switch {
	case err == nil:
		s.ledger.drop(entries...)
	case errors.Is(err, zk.ErrNoNode) && len(batch) > 1:
		return inBatches(ctx, batch, 1, func(one []grant) error { return s.free(ctx, one) })
	case errors.Is(err, zk.ErrNoNode):
		err = s.freeLeftovers(ctx, batch[0])
	}
	return about(string(s.leases), err)
}

// freeLeftovers follows a release that found the lease or its anchor missing. Usually
// both are, but someone may have deleted just one by hand.
func (s *session) freeLeftovers(ctx context.Context, g grant) error {
	s.ledger.countReleases(+1, g.entry)
	broken, err := s.breakNow(ctx, g.lease)
	if err != nil && !isDamage(err) {
		return err
	}
	if !broken.Freed {
		s.ledger.countReleases(-1, g.entry)
	}
	if err := unless(zk.ErrNoNode, s.conn.Delete(g.anchor, anyVersion)); err != nil {
		return err
	}
	s.ledger.lose(g.entry)
	return nil
}
