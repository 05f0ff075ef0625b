package zookeeper

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// maxTakes bounds the grants that one call tries for a ticket while the lease changes hands.
const maxTakes = 8

// answerOwned answers the tickets to take that the session has been granted already, as after a lost reply.
func (q *queuing) answerOwned(ctx context.Context, asked []request) error {
	var shares []*entry
	for _, r := range asked {
		if t := q.ln.own[r.ID]; r.Take && !r.Shared {
			if err := q.answerFromLedger(ctx, q.link, r.asPending()); err != nil {
				return err
			}
		} else if r.Take && t != nil && t.share != nil {
			shares = append(shares, t.share)
		}
	}
	if len(shares) == 0 {
		return nil
	}
	if err := q.confirmAndVerify(ctx, q.link, shares); err != nil {
		return err
	}
	for _, r := range asked {
		t := q.ln.own[r.ID]
		if !r.Take || t == nil || t.share == nil {
			continue
		}
		if state := q.ledger.stateOf(t.share); state.token != 0 {
			r.answer.Answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: state.token}
		} else if state.taken {
			if _, err := q.remove(ctx, q.ln, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeInOrder grants tickets up to the first that has to wait.
func (q *queuing) takeInOrder(ctx context.Context, asked []request) error {
	for len(asked) > 0 {
		first := asked[0]
		err := q.takeOrWait(ctx, first, q.ln.own[first.ID])
		if errors.Is(err, errTicketGone) {
			first.answer.Outcome = backend.Gone
			_, err = q.remove(ctx, q.ln, q.ln.own[first.ID])
		}
		if asked = asked[1:]; err != nil || !first.answered() {
			return err
		}
		if first.answer.Outcome == backend.Held {
			for _, r := range asked {
				r.answer.Outcome = backend.Held
			}
			return nil
		}
		if first.Shared && isGrant(first.answer.Answer) {
			if err := q.joinShare(ctx, asked); err != nil {
				return err
			}
			asked = slices.DeleteFunc(asked, request.answered)
		}
	}
	return nil
}

// joinShare follows a share's grant with all that have room beside it, at once.
func (q *queuing) joinShare(ctx context.Context, asked []request) error {
	ready := slices.DeleteFunc(slices.Clone(asked), func(r request) bool { return !r.Shared || !q.ln.isClear(q.ln.own[r.ID]) })
	return zkconn.Pipeline(ctx, len(ready), func(i int) error {
		return unless(errTicketGone, q.takeShare(ready[i], q.ln.own[ready[i].ID]))
	})
}

// takeOrWait leaves the ticket Busy if the lease keeps changing hands.
func (q *queuing) takeOrWait(ctx context.Context, r request, t *ticket) error {
	ln := q.ln
	q.lines.catchUp(ln, q.link)
	// After a hint or the session's own release the lease is most likely free, and the grant itself tests that.
	_, unhinted := ln.waiters[t]
	likely := !unhinted && ln.isClear(t) && (!q.added || !r.New)
	if !likely && !q.added {
		if err := q.sync(); err != nil {
			return err
		}
		q.lines.catchUp(ln, q.link)
	}
	delete(ln.waiters, t)
	waits, err := q.awaitTickets(ctx, ln, t, q.listed)
	if err != nil {
		return err
	}
	if waits {
		return q.answerBehind(r, t)
	}
	for attempt := 0; attempt < maxTakes && !r.answered() && err == nil; attempt++ {
		if attempt > 0 || !likely {
			holder, waits, err := q.awaitLease(ln, t)
			if err != nil {
				return err
			}
			if holder.Session == q.id && !t.Shared {
				return q.answerHeld(q.gate, r.asPending()[0])
			}
			if waits {
				q.answerWaiting(r, t, holder, 0)
				return nil
			}
		}
		if t.Shared {
			err = q.takeShare(r, t)
			ln.shared = r.answered()
		} else {
			err = q.takeLease(r, t)
		}
	}
	return err
}

// answerBehind answers a ticket that has others in its way.
func (q *queuing) answerBehind(r request, t *ticket) error {
	holder, stat, err := q.readLease(r.Name)
	if err != nil {
		return err
	}
	before, _ := q.ln.before(t)
	shares := 0
	if q.ln.shared = holder.Shared; holder.Shared {
		shares = int(stat.NumChildren)
	}
	q.answerWaiting(r, t, holder, max(len(before)-shares, 0))
	return nil
}

func (q *queuing) answerWaiting(r request, t *ticket, holder backend.Holder, ahead int) {
	*r.answer = backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Held}, Ahead: ahead, Hinted: q.promiseHint(q.ln, t, q.link)}
	if !holder.Shared {
		r.answer.Holder = holder
	}
}

// takeLease uses an exclusive ticket up. It writes to the node first, so that the event tells
// the next in line that the ticket was granted, and did not just leave.
func (q *queuing) takeLease(r request, t *ticket) error {
	node := q.queue(t.Name).child(t.child)
	err := q.take([]any{presence(q.gate), overwrite(node, nil), deletion(node)}, r.asPending())
	switch {
	case errors.As(err, new(unmetError)) && errors.Is(err, zk.ErrNoNode):
		return errTicketGone
	case r.answer.Outcome == backend.Failed:
		return r.answer.Err
	case isGrant(r.answer.Answer):
		q.forget(q.ln, t)
	}
	return err
}

// takeShare has a transaction to itself, whose id is the token. It leaves the ticket
// unanswered if the lease is not as the line last saw it.
func (q *queuing) takeShare(r request, t *ticket) error {
	lease := q.leases.child(t.Name)
	e, err := q.ledger.begin(t.Name, q.shares(t.Name).child(label(q.id, t.Ticket)), "", shareEntry)
	if err != nil {
		return err
	}
	q.lines.change(func() { t.share = e })
	ops := []any{presence(q.gate), overwrite(q.queue(t.Name).child(t.child), nil)}
	if q.ln.shared {
		ops = append(ops, &zk.CheckVersionRequest{Path: lease, Version: sharingVersion})
	} else {
		ops = append(ops, q.container(lease, sharingText), overwrite(lease, []byte(sharingText)))
	}
	results, err := q.conn.Transact(append(ops, q.ephemeral(e.node, ""))...)
	var written *zk.Stat
	if err == nil {
		written, err = lastWrite(results[:min(len(results), 2)], 2)
	}
	if err == nil {
		q.ledger.answered(written.Mzxid, e)
		r.answer.Answer = backend.Answer{Outcome: backend.Granted, Token: written.Mzxid}
		return nil
	}
	at := failedAt(results)
	if at < 0 || at == len(ops) { // The share's node may exist.
		q.ledger.answered(0, e)
		return aboutName(lease, err)
	}
	q.ledger.drop(e)
	q.lines.change(func() { t.share = nil })
	switch missing := errors.Is(err, zk.ErrNoNode); {
	case missing && at == 0:
		return errGateGone
	case missing && at == 1:
		return errTicketGone
	case missing && !q.ln.shared:
		return q.ensure(string(q.leases))
	case missing, errors.Is(err, zk.ErrNodeExists), errors.Is(err, zk.ErrBadVersion):
		return nil
	}
	return aboutName(lease, err)
}
