package zookeeper

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// roundsPerTimeout makes three intervals a little longer than the third of a
// timeout that [rounds] needs, so that jitter rarely calls for a fourth.
const roundsPerTimeout = 8

// maxRoutineReads is the most first reads of leases that a keep-alive waits for. Those
// of very many would outlast the session's deadline.
const maxRoutineReads = 4096

func (s *session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	began := time.Now()
	return call(ctx, s, nil, func(link *zkconn.Link) (res backend.KeepAliveResult, err error) {
		sent := time.Now()
		if _, err := s.conn.Sync(s.self); err != nil {
			return res, err
		}
		// This calls [session.confirm], which completes the round that the sync began.
		if res.Recovery, err = s.checkMarker(ctx, req.Loss); err != nil {
			return res, err
		}
		if s.conn.Link() != link {
			return res, errLinkChanged
		}
		timeout := s.conn.Timeout()
		res.Remaining = remaining(s.rounds.add(link, round{sent, time.Now()}, timeout), began, timeout)
		entries := s.ledger.all()
		picked, skipped := s.ledger.pickToRead(entries, link, maxRoutineReads)
		if err = s.verify(ctx, link, picked); err == nil && len(skipped) > 0 {
			err = s.verifyIfBroken(ctx, link)
			s.catchUpOnReads(link, skipped)
		}
		if err != nil {
			return res, err
		}
		s.surveyQueues(ctx, link, res.Recovery)
		res.Leases, res.Groups = s.ledger.owned(entries)
		res.Tickets = s.liveTickets()
		// Any of these may have passed to a placeholder, and none of them is renewed.
		res.Reserved = s.ledger.allLost()
		return res, nil
	})
}

// catchUpOnReads makes the reads that a keep-alive has left, in the background. Until a lease has
// been read and so has a watch, its deletion goes unnoticed, and its release needs a read first.
func (s *session) catchUpOnReads(link *zkconn.Link, entries []*entry) {
	if !s.catchingUp.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer s.catchingUp.Store(false)
		for part := range slices.Chunk(entries, maxRoutineReads) {
			// Keep-alives and releases have dealt with some meanwhile.
			if s.verify(s.life, link, s.ledger.stillGranted(part)) != nil {
				return // The next keep-alive tries again.
			}
		}
	}()
}

// verify reads the nodes that have no watch on this link, and sets one. If a create went
// unanswered, call [session.confirm] first, or the server may not show its node yet.
func (s *session) verify(ctx context.Context, link *zkconn.Link, entries []*entry) error {
	unwatched := s.ledger.unwatched(entries, link)
	return zkconn.Pipeline(ctx, len(unwatched), func(i int) error {
		e := unwatched[i].entry
		stat, err := s.conn.WatchNode(e.node)
		if err != nil && !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrNoAuth) {
			return about(e.node, err)
		}
		if s.conn.Link() != link {
			return errLinkChanged
		}
		var token int64
		if err == nil && stat.EphemeralOwner == s.conn.ID() {
			token = stat.Czxid
			if e.kind == shareEntry && stat.Version != unrevokedVersion {
				s.ledger.noteRevoked(e)
			}
		}
		if taken := s.ledger.observe(unwatched[i], token, link); taken && e.kind == leaseEntry {
			// Whoever deleted the lease may have left its anchor. At worst it stays until the session ends.
			_ = s.conn.Delete(e.anchor, anyVersion)
		}
		return nil
	})
}

// remaining is what is left at now of a session that was renewed no earlier than renewed.
func remaining(renewed, now time.Time, timeout time.Duration) time.Duration {
	return min(max(timeout-now.Sub(renewed), 0), timeout)
}

// round is a sync and then a confirm, both answered on one link.
type round struct{ sent, answered time.Time }

// rounds works out when the leader last renewed the session, at the earliest.
//
// Only the leader expires sessions, and a follower tells it of their activity only
// in reply to its pings, twice a tick. So a round proves that the session lives, but
// not that the leader has renewed it. A later round on the same link proves that, if a
// ping fell between the two: the follower answered the ping before the later sync came
// back, and the later confirm reached the leader after that answer. A third of the
// timeout is sure to hold a ping, as servers grant at least two ticks.
//
// With a 30 s timeout, a round sent at 14 s proves the renewal by one that was answered
// at 4 s. Before that, only the handshake counts, which renews at the leader itself.
type rounds struct {
	mu       sync.Mutex
	link     *zkconn.Link
	unproven []round // in the order of their answers
	renewed  time.Time
}

// add returns a time at or after which the leader has renewed the session.
func (r *rounds) add(link *zkconn.Link, latest round, timeout time.Duration) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if link != r.link {
		r.link, r.unproven = link, nil
		r.raise(link.Began)
	}
	for len(r.unproven) > 0 && latest.sent.Sub(r.unproven[0].answered) >= timeout/3 {
		r.raise(r.unproven[0].sent)
		r.unproven = r.unproven[1:]
	}
	r.unproven = append(r.unproven, latest)
	return r.renewed
}

func (r *rounds) raise(renewed time.Time) {
	if renewed.After(r.renewed) {
		r.renewed = renewed
	}
}
