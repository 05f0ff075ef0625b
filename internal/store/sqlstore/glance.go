package sqlstore

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
)

// Most requests to a queue are for one exclusive ticket, which still has to wait. A glance answers those
// from one row, where the front has a row for each waiter. It leaves all that is unusual to the front.

// selectGlance takes the name, an [Applicant]'s pass and session, and the ticket's id.
const selectGlance = leaseColumns + `SUBSTR(s.metadata, 1, 1), ahead.n, ahead.expires_at,
		(SELECT COUNT(*) FROM simba_ticket WHERE session_id = $4 AND id = $5 AND token = 0),
		(SELECT expires_at FROM simba_session WHERE session_id = $4 AND {admitted}), ` + countFlag + `
	FROM (
		SELECT COUNT(*) AS n, MIN(COALESCE(s.expires_at, 0)) AS expires_at FROM (
			SELECT session_id FROM simba_ticket WHERE name = $1 AND token = 0
			AND place < (SELECT place FROM simba_ticket WHERE session_id = $4 AND id = $5) ORDER BY name, token, place LIMIT $6
		) l {session}
	) ahead CROSS JOIN simba_lease l {session} WHERE l.name = $1`

type glance struct {
	leaseRow
	// firstExpiry is the earliest among the tickets ahead. ownExpiry is absent if the pass no longer holds.
	ahead, firstExpiry, waiting, ownExpiry, flag integer
}

func (g *glance) columns() []any {
	return append(g.leaseRow.columns(), &g.ahead, &g.firstExpiry, &g.waiting, &g.ownExpiry, &g.flag)
}

// isPlain says that the ticket waits among live ones, for a lease that is released or is another live session's alone.
func (g *glance) isPlain(session string) bool {
	now := g.expiry.now
	return g.waiting.value == 1 && expiry{g.ownExpiry, now}.live() && (g.ahead.value == 0 || expiry{g.firstExpiry, now}.live()) &&
		g.damage() == nil && (g.owner() == "" || g.held() && !g.isShared() && g.owner() != session)
}

func (g *glance) isItsTurn() bool { return g.owner() == "" && g.ahead.value == 0 }

func (g *glance) refusal() backend.TicketAnswer {
	answer := backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Held}, Ahead: int(g.ahead.value)}
	if g.held() {
		answer.Holder = g.holder()
	}
	if first := (expiry{g.firstExpiry, g.expiry.now}).remaining(); answer.Ahead > 0 && (!g.held() || first < answer.Holder.Remaining) {
		answer.Holder.Remaining = first
	}
	return answer
}

func isLoneTurn(asked []backend.TicketRequest) bool {
	return len(asked) == 1 && asked[0].Take && !asked[0].Shared
}

// glance gives nil unless all is plain. The long way meets an error of the read again, and knows what to do about it.
func (c *queueCall) glance(ctx context.Context) (*glance, error) {
	a := c.applicant
	rows, _ := Read(ctx, c.db.ShortCut(), (*glance).columns, selectGlance, c.asked[0].Name, a.WaitUntil, a.Instance, a.Session, c.asked[0].ID, int64(frontLength))
	if len(rows) == 0 || !rows[0].isPlain(c.id) {
		return nil, nil
	}
	c.flagUp = rows[0].flag.value > 0
	c.db.freshness.flagUp.Store(c.flagUp)
	return &rows[0], c.checkStanding(ctx, true, true)
}

// answerAtAGlance is the short cut for a lone exclusive ticket.
func (c *queueCall) answerAtAGlance(ctx context.Context) (answered bool, _ error) {
	g, err := c.glance(ctx)
	switch {
	case g == nil || err != nil:
		return false, err
	case g.isItsTurn():
		return true, c.takeLeases(ctx, &round{leases: []int{0}, fronts: map[string]*front{g.name: {lease: &g.leaseRow}}})
	}
	c.answers[0] = g.refusal()
	return true, nil
}

// answerFromFarBack spares a waiter the read of the marker that [Dialect.LongestTrust] asks for, since that is
// only to protect a grant. Those near the front do make it, so that it does not delay theirs.
func (s *Session) answerFromFarBack(ctx context.Context, asked []backend.TicketRequest) *queueCall {
	const nearFront = 3
	trust := s.store.dialect.LongestTrust
	if trust == 0 || !isLoneTurn(asked) || s.db.freshness.checkedAfter(time.Now().Add(-trust)) {
		return nil
	}
	applicant, _, err := s.admit(ctx)
	c := s.newQueueCall(applicant, asked)
	if err != nil || c.add(ctx) != nil {
		return nil
	}
	g, err := c.glance(ctx)
	if g == nil || err != nil || g.ahead.value < nearFront || !c.flagUp {
		return nil
	}
	c.answers[0] = g.refusal()
	return c
}
