package redis

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

func (s *session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	if s.over.Load() {
		return backend.KeepAliveResult{}, backend.ErrSessionExpired
	}
	r := s.newRenewal(req)
	renew := r.together
	if s.store.bySlot {
		renew = r.bySlot
	}
	if err := renew(ctx, req.Loss); err != nil {
		return backend.KeepAliveResult{}, err
	}
	s.store.sweeper.start(s)
	return r.result()
}

// renewal is one keep-alive. It extends the session and what the request listed, reads
// the indexes, and checks the marker.
type renewal struct {
	*session
	leases, groups         *survey
	leaseCalls, groupCalls []call

	tickets       []backend.Ticket
	ticketBatch   ticketBatch
	ticketCalls   []call
	ticketAnswers []string

	vouchAge time.Duration
	recovery backend.Recovery
}

func (s *session) newRenewal(req backend.KeepAliveRequest) *renewal {
	look := !s.store.bySlot
	r := &renewal{session: s, leases: s.survey(s.leases, req.Names, look), groups: s.survey(s.groups, req.Groups, look)}
	r.leaseCalls, r.groupCalls = r.leases.renewals(r.leases.listed, s.lease), r.groups.renewals(r.groups.listed, s.lease)
	r.tickets, r.ticketBatch = req.Tickets, newTicketBatch(req.Tickets, describeID)
	r.ticketCalls = s.callsAbout(r.ticketBatch, renewTicketsScript)
	return r
}

func (r *renewal) sessionCalls() []call {
	return slices.Concat([]call{r.touch(r.lease)}, r.leases.pages, r.groups.pages)
}

func (r *renewal) together(ctx context.Context, loss *backend.Loss) (checkErr error) {
	sent := piggyback{calls: slices.Concat(r.sessionCalls(), r.leaseCalls, r.groupCalls, r.ticketCalls)}
	r.recovery, checkErr = r.store.keeper.Check(sent.along(ctx), r.client, loss)
	if sent.replies == nil {
		return checkErr
	}
	if err := cmp.Or(r.sessionRenewed(sent.replies), checkErr); err != nil {
		return err
	}
	return r.read(ctx, sent.replies)
}

func (r *renewal) bySlot(ctx context.Context, loss *backend.Loss) error {
	var checking sync.WaitGroup
	var checkErr error
	checking.Go(func() { r.recovery, checkErr = r.checkShards(ctx, loss) })
	err := r.renewBySlot(ctx)
	checking.Wait()
	return cmp.Or(err, checkErr)
}

// checkShards checks the marker, which needs every server to answer. One that is down must
// not end the terms on the others. So unless there is a loss to report, the check has a
// short timeout and its failure is ignored: each grant tests the marker and its server anyway.
func (r *renewal) checkShards(ctx context.Context, loss *backend.Loss) (backend.Recovery, error) {
	if loss == nil {
		patience := r.remaining / 6
		if deadline, limited := ctx.Deadline(); limited {
			patience = min(patience, time.Until(deadline)/2)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	recovered, err := r.store.keeper.Check(ctx, r.client, loss)
	if err == nil {
		r.lastRecovery.Store(&recovered)
	} else if loss == nil {
		r.logger.Debug("could not check the recovery marker", "error", err)
		return *r.lastRecovery.Load(), nil
	}
	return recovered, err
}

func (r *renewal) renewBySlot(ctx context.Context) error {
	// The leases may be on other servers than the session, so renew them only once the
	// session is known to be live.
	replies := r.store.send(ctx, r.store.client, replicatedAndIdentified, r.sessionCalls())
	if err := r.sessionRenewed(replies); err != nil {
		return err
	}
	rest, err := r.store.run(ctx, replicatedAndIdentified, slices.Concat(r.leaseCalls, r.groupCalls, r.ticketCalls)...)
	if err != nil {
		return err
	}
	if err := r.read(ctx, append(replies, rest...)); err != nil {
		return err
	}
	_, err = r.store.run(ctx, local, append(r.leases.repairs(), r.groups.repairs()...)...)
	return err
}

// sessionRenewed takes replies that begin with those to [renewal.sessionCalls].
func (r *renewal) sessionRenewed(replies []Reply) error {
	if err := firstError(replies); err != nil {
		return err
	}
	_, err := r.answers(replies[:1], 1)
	return cmp.Or(err, r.store.confirmed(replicated, replies))
}

// read takes the replies to all calls.
func (r *renewal) read(ctx context.Context, replies []Reply) (err error) {
	if r.vouchAge, err = r.vouchFor(ctx, replies); err != nil {
		return err
	}
	replies = replies[1:]
	next := func(calls []call) (part []Reply) {
		part, replies = replies[:len(calls)], replies[len(calls):]
		return part
	}
	err = cmp.Or(
		r.leases.readIndex(ctx, next(r.leases.pages)),
		r.groups.readIndex(ctx, next(r.groups.pages)),
		r.leases.readRenewals(r.leases.listed, next(r.leaseCalls)),
		r.groups.readRenewals(r.groups.listed, next(r.groupCalls)),
	)
	if err != nil {
		return err
	}
	if r.ticketAnswers, err = r.answers(next(r.ticketCalls), len(r.ticketBatch.keys)); err != nil {
		return err
	}
	return cmp.Or(r.leases.readUnlisted(ctx), r.groups.readUnlisted(ctx))
}

func (r *renewal) result() (backend.KeepAliveResult, error) {
	leases, groups := r.leases, r.groups
	res := backend.KeepAliveResult{Remaining: r.remaining - r.vouchAge, Leases: make([]backend.Lease, 0, len(leases.tokens)), Recovery: r.recovery}
	for _, key := range leases.listed {
		if last, lost := leases.last[key]; lost {
			name, _ := leaseKeys.name(key)
			noteLastToken(&res.LastTokens, name, last[1:])
			if last[0] == '~' {
				res.Reserved = append(res.Reserved, backend.Lease{Name: name, Token: res.LastTokens[name]})
			}
		}
	}
	for key, text := range leases.tokens {
		if name, ok := leaseKeys.name(key); ok && text != "" {
			token, err := parseToken(text)
			if err != nil {
				return backend.KeepAliveResult{}, err
			}
			res.Leases = append(res.Leases, backend.Lease{Name: name, Token: token})
		}
	}
	for key, in := range groups.tokens {
		if group, ok := groupKeys.name(key); ok && in != "" {
			res.Groups = append(res.Groups, group)
		}
	}
	if err := readRenewedTickets(r.tickets, r.ticketBatch, r.ticketAnswers, &res); err != nil {
		return backend.KeepAliveResult{}, err
	}
	return res, nil
}
