package zookeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
)

// roundsPerTimeout makes three intervals a little longer than the third of a
// timeout that [rounds] needs, so that jitter rarely calls for a fourth.
const roundsPerTimeout = 8

// maxRoutineReads spreads the first reads of very many leases over several
// keep-alives. All at once, they would outlast the session's deadline.
const maxRoutineReads = 4096

func (s *session) KeepAlive(ctx context.Context, _ backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	began := time.Now()
	return call(ctx, s, nil, func(link *zkconn.Link) (res backend.KeepAliveResult, err error) {
		sent := time.Now()
		if _, err := s.conn.Sync(s.self); err != nil {
			return res, err
		}
		if err := s.confirm(); err != nil {
			return res, err
		}
		if s.conn.Link() != link {
			return res, errLinkChanged
		}
		timeout := s.conn.Timeout()
		res.Remaining = remaining(s.rounds.add(link, round{sent, time.Now()}, timeout), began, timeout)
		claims := s.ledger.all()
		if err := s.verify(ctx, link, s.ledger.mostDoubtful(claims, link, maxRoutineReads)); err != nil {
			return res, err
		}
		res.Leases, res.Groups = s.ledger.owned(claims)
		return res, nil
	})
}

// verify reads the claims that no watch vouches for, and watches them from then
// on. A claim whose creation went unanswered needs a confirm on this link first.
func (s *session) verify(ctx context.Context, link *zkconn.Link, claims []*claim) error {
	doubts := s.ledger.unwatched(claims, link)
	return zkconn.Pipeline(ctx, len(doubts), func(i int) error {
		claim := doubts[i].claim
		stat, err := s.conn.WatchNode(claim.node)
		if err != nil && !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrNoAuth) {
			return about(claim.node, err)
		}
		if s.conn.Link() != link {
			return errLinkChanged
		}
		var token int64
		if err == nil && stat.EphemeralOwner == s.conn.ID() {
			token = stat.Czxid
		}
		if taken := s.ledger.observe(doubts[i], token, link); taken && claim.guard != "" {
			// Whoever deleted the lease may have left its guard. At worst it stays until the session ends.
			_ = s.conn.Delete(claim.guard, anyVersion)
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
// in reply to its pings, twice a tick. So a round proves that the session lives,
// but not that it was renewed. It does prove that of an earlier round on the same
// link, if a ping fell between the two: the follower answered that ping before the
// sync came back, and the confirm followed the answer to the leader. A third of the
// timeout is sure to hold a ping, as servers grant at least two ticks. Until there
// is such a round, there is the handshake, which renews at the leader itself.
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
