package zookeeper

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/zkconn"
)

func (s *session) Dequeue(ctx context.Context, req backend.DequeueRequest) (backend.DequeueResult, error) {
	byName := names.Gather(req.Tickets, func(t backend.Ticket) string { return t.Name })
	res, err := call(ctx, s, s.acquiring, func(*zkconn.Link) (backend.DequeueResult, error) {
		revoked := make([][]int64, len(byName))
		err := zkconn.Pipeline(ctx, len(byName), func(i int) (err error) {
			ln := s.lines.open(byName[i][0].Name)
			defer s.lines.close(ln)
			if err := s.settle(ctx, ln); err != nil {
				return err
			}
			var tickets []*ticket
			for _, given := range byName[i] {
				if t := ln.own[given.ID]; t != nil {
					tickets = append(tickets, t)
				}
			}
			revoked[i], err = s.remove(ctx, ln, tickets...)
			return err
		})
		return backend.DequeueResult{Revoked: slices.Concat(revoked...)}, err
	})
	return res, unless(backend.ErrSessionExpired, err)
}

// remove deletes tickets with their shares, and frees the lease if those were its last.
func (s *session) remove(ctx context.Context, ln *line, tickets ...*ticket) (revoked []int64, _ error) {
	if err := inBatches(ctx, tickets, maxBatch, func(batch []*ticket) error { return s.deleteTickets(ctx, batch) }); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(tickets, func(t *ticket) bool { return t.share != nil }) {
		if err := s.endSharing(ln.name); err != nil {
			return nil, err
		}
	}
	for _, t := range tickets {
		if t.share != nil && s.ledger.stateOf(t.share).revoked {
			revoked = append(revoked, t.ID)
		}
	}
	s.forget(ln, tickets...)
	return revoked, nil
}

func (s *session) deleteTickets(ctx context.Context, batch []*ticket) error {
	var ops []any
	for _, t := range batch {
		if t.share != nil {
			ops = append(ops, &zk.DeleteRequest{Path: t.share.node, Version: unrevokedVersion})
		}
		if t.child != "" {
			ops = append(ops, deletion(s.queue(t.Name).child(t.child)))
		}
	}
	_, err := s.conn.Multi(ops...)
	if errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrBadVersion) {
		return zkconn.Pipeline(ctx, len(batch), func(i int) error { return s.deleteLeftovers(batch[i]) })
	}
	return about(string(s.queue(batch[0].Name)), err)
}

// deleteLeftovers is for a ticket that may be gone or revoked. The share goes first, since
// the limit counts tickets.
func (s *session) deleteLeftovers(t *ticket) error {
	if t.share != nil {
		err := s.conn.Delete(t.share.node, unrevokedVersion)
		if errors.Is(err, zk.ErrBadVersion) {
			s.ledger.noteRevoked(t.share)
			err = s.conn.Delete(t.share.node, anyVersion)
		}
		if err = unless(zk.ErrNoNode, err); err != nil {
			return about(t.share.node, err)
		}
	}
	if t.child == "" {
		return nil
	}
	node := s.queue(t.Name).child(t.child)
	return about(node, unless(zk.ErrNoNode, s.conn.Delete(node, anyVersion)))
}

// forget is for tickets whose nodes are gone.
func (s *session) forget(ln *line, tickets ...*ticket) {
	for _, t := range tickets {
		if ln.own[t.ID] != t {
			continue
		}
		s.lines.change(func() { delete(ln.own, t.ID) })
		_ = s.ledger.resize(-t.size()) // Only growth is refused.
		if t.share != nil {
			s.ledger.drop(t.share)
		}
		ln.strike(t.child)
		delete(ln.waiters, t)
		if len(ln.own) == 0 && t.child != "" {
			s.noteLeft(ln.name)
		}
	}
}

// liveTickets leaves out the shares that have been taken away. It includes a ticket
// whose create went unanswered, so that a client that no longer wants it dequeues it.
func (s *session) liveTickets() (live []backend.Ticket) {
	for _, t := range s.lines.all() {
		var state shareState
		if t.share != nil {
			state = s.ledger.stateOf(t.share)
		}
		if t.Token, t.Revoked = state.token, state.revoked; !state.taken {
			live = append(live, t.Ticket)
		}
	}
	return live
}

// giveBackShares is for a session about to close. That would delete its shares too, but leave
// their leases taken for older nodes. It gives up if the servers are slow.
func (s *session) giveBackShares(ctx context.Context) {
	var req backend.DequeueRequest
	for _, t := range s.lines.all() {
		if t.share != nil {
			req.Tickets = append(req.Tickets, t.Ticket)
		}
	}
	if len(req.Tickets) == 0 || s.conn.Link() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, closeLimit/2)
	defer cancel()
	_, _ = s.Dequeue(ctx, req)
}
