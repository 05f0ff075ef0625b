package zookeeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
)

// trustFor is how long a new grant is released without a look at its node. The
// guard covers every loss but that of a lease whose node alone was deleted by
// hand; the look narrows that case, and the briefest locks are spared its cost.
const trustFor = 50 * time.Millisecond

func (s *session) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	leases := slices.Clone(req.Leases)
	res, err := call(ctx, s, s.releasing, func(link *zkconn.Link) (backend.ReleaseResult, error) {
		held, err := s.stillHeld(ctx, link, leases, trustFor)
		if err == nil {
			err = inBatches(ctx, held, maxBatch, func(batch []grant) error { return s.free(ctx, batch) })
		}
		return backend.ReleaseResult{}, err
	})
	return res, unless(backend.ErrSessionExpired, err)
}

// grant is a claim that was seen to hold its lease.
type grant struct {
	*claim
	lease backend.Lease
}

// stillHeld keeps the leases that the session has with those tokens. It takes the
// ledger's word for those younger than trust.
func (s *session) stillHeld(ctx context.Context, link *zkconn.Link, leases []backend.Lease, trust time.Duration) ([]grant, error) {
	var doubtful []*claim
	verify := s.verify
	for _, lease := range leases {
		switch c, token := s.ledger.find(s.leases.child(lease.Name)); {
		case c == nil:
		case token == 0:
			doubtful, verify = append(doubtful, c), s.verifyAfresh
		case token == lease.Token && time.Since(c.made) >= trust:
			doubtful = append(doubtful, c)
		}
	}
	if err := verify(ctx, link, doubtful); err != nil {
		return nil, err
	}
	held := make([]grant, 0, len(leases))
	for _, lease := range leases {
		if c, token := s.ledger.find(s.leases.child(lease.Name)); token != 0 && token == lease.Token {
			held = append(held, grant{c, lease})
		}
	}
	return held, nil
}

// free deletes each lease with its guard. No other grant has that guard, so the
// transaction fails if it comes too late.
func (s *session) free(ctx context.Context, batch []grant) error {
	ops := make([]any, 0, 2*len(batch))
	for _, g := range batch {
		ops = append(ops, deletion(g.guard), deletion(g.node))
	}
	_, err := s.conn.Multi(ops...)
	if errors.Is(err, zk.ErrNoNode) {
		if len(batch) > 1 {
			return inBatches(ctx, batch, 1, func(one []grant) error { return s.free(ctx, one) })
		}
		// Both nodes are gone, unless someone deleted just one of them.
		if _, err = s.evict(ctx, batch[0].lease); err == nil || isDamage(err) {
			err = unless(zk.ErrNoNode, s.conn.Delete(batch[0].guard, anyVersion))
		}
	}
	if err != nil {
		return about(string(s.leases), err)
	}
	for _, g := range batch {
		s.ledger.drop(g.claim)
	}
	return nil
}
