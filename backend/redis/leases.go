package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

const (
	giveBackTimeout = time.Second
	// maxPasses bounds how often one acquire finds that the store has changed again.
	maxPasses = 4
)

var errUnsettled = errors.New("redis: the server that would grant the name is not one that was just verified; its identity keeps changing, or it is still joining its Cluster")

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	keys := leaseKeys.keys(req.Names)
	answers := make([]backend.Answer, len(keys))
	asked := grantRequest{together: acquireScript, bySlot: acquireBySlotScript, keys: keys, leases: keys}
	recovered, err := s.grant(ctx, asked, func(found []string) (granted bool) {
		for i, answer := range found {
			answers[i] = parseAnswer(keys[i], answer)
			granted = granted || answers[i].Token != 0
		}
		return granted
	})
	if err != nil {
		return backend.AcquireResult{}, err
	}
	return backend.AcquireResult{Answers: answers, Recovery: recovered}, nil
}

// grantRequest is an Acquire or a Queue. The first line of each key's answer begins with + or =
// if the Sentinels must vouch for it, and has the token if the call granted the lease.
type grantRequest struct {
	together, bySlot *script
	// perKey is nil, or has an argument for each key.
	keys, perKey []string
	// leases has the keys whose lease the session may get.
	leases []string
}

// grant runs a request as far as the recovery marker allows. It gives read an answer for
// each key, and read says whether any is a grant.
func (s *session) grant(ctx context.Context, req grantRequest, read func(found []string) (granted bool)) (backend.Recovery, error) {
	for range maxPasses {
		if s.over.Load() {
			return backend.Recovery{}, backend.ErrSessionExpired
		}
		pass, err := s.store.keeper.Admit(ctx, s.client)
		if err != nil {
			return backend.Recovery{}, err
		}
		calls, passed, err := s.gatedCalls(ctx, req, pass)
		if err != nil {
			return backend.Recovery{}, err
		}
		replies := s.store.send(ctx, s.store.client, replicated, calls)
		outdated := outdatedServers(calls, replies)
		if passed && outdated == nil {
			if err := cmp.Or(s.readGrants(len(req.keys), replies, read), s.vouchForTakeovers(ctx, pass, replies)); err != nil {
				s.giveBack(ctx, calls, replies)
				return backend.Recovery{}, err
			}
			return pass.Recovery, nil
		}
		s.giveBack(ctx, calls, replies)
		if err := s.renewPass(ctx, outdated); err != nil {
			return backend.Recovery{}, err
		}
	}
	return backend.Recovery{}, errUnsettled
}

// vouchForTakeovers asks the Sentinels whether the server that granted an expired lease is
// still the primary. On an old primary a lease looks expired while its holder renews it on
// the new one. An "already yours" answer counts too, as it may be a takeover whose reply was
// lost. Any other grant ends with the session's deadline, before a new primary grants anything.
func (s *session) vouchForTakeovers(ctx context.Context, pass recovery.Pass, replies []Reply) error {
	if s.store.sentinels == nil {
		return nil
	}
	takeover := func(answer string) bool { return strings.HasPrefix(answer, "+") || strings.HasPrefix(answer, "=") }
	if !slices.ContainsFunc(replies, func(reply Reply) bool { return slices.ContainsFunc(reply.Values, takeover) }) {
		return nil
	}
	_, _, runID := soleServer(pass)
	_, err := s.vouchForServer(ctx, runID)
	return err
}

func (s *session) readGrants(n int, replies []Reply, read func(found []string) (granted bool)) error {
	if err := firstError(replies); err != nil {
		return err
	}
	found, err := s.answers(replies, n)
	if err != nil {
		return err
	}
	// A Close that overtook the call may have missed its grants.
	if s.over.Load() {
		return backend.ErrSessionExpired
	}
	if read(found) {
		return s.store.confirmed(replicated, replies)
	}
	return nil
}

// parseAnswer reads "TOKEN" or "+TOKEN" for a new grant, "=TOKEN" for an old one, a holder,
// or "#REMAINING" for a name that is kept for a ticket.
func parseAnswer(key, answer string) backend.Answer {
	var res backend.Answer
	var err error
	switch {
	case strings.HasPrefix(answer, "@"), strings.HasPrefix(answer, "!"):
		res.Outcome = backend.Held
		res.Holder, err = parseHolder(key, answer)
	case strings.HasPrefix(answer, "#"):
		res.Outcome = backend.Held
		res.Holder.Remaining, err = parseMillis(answer[1:])
	case strings.HasPrefix(answer, "="):
		res.Outcome = backend.AlreadyGranted
		res.Token, err = parseToken(answer[1:])
	default:
		res.Outcome = backend.Granted
		res.Token, err = parseToken(strings.TrimPrefix(answer, "+"))
	}
	if err != nil {
		return backend.Answer{Outcome: backend.Failed, Err: err}
	}
	return res
}

// giveBack frees the new leases of a request that failed. An older grant stays,
// since the caller may be relying on it, and so does a share, whose ticket the caller will
// ask for again or dequeue. If this fails, the grants expire unrenewed.
//
// With Sentinels a takeover stays too. Taking a released name does not ask them, so on an
// old primary the next contender would get it, while its holder goes on on the new one.
func (s *session) giveBack(ctx context.Context, calls []call, replies []Reply) {
	watched := s.store.sentinels != nil
	if watched {
		s.unvouched.Store(true)
	}
	var keys, tokens []string
	for i, reply := range replies {
		for j, answer := range reply.Values[:min(len(reply.Values), len(calls[i].keys))] {
			answer, _, _ = strings.Cut(answer, "\n")
			token, takeover := strings.CutPrefix(answer, "+")
			if key := calls[i].keys[j]; parseAnswer(key, answer).Outcome == backend.Granted && (!takeover || !watched) {
				keys, tokens = append(keys, key), append(tokens, token)
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveBackTimeout)
	defer cancel()
	_, _ = s.release(ctx, keys, tokens)
}

func (s *session) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	keys, tokens := make([]string, len(req.Leases)), make([]string, len(req.Leases))
	for i, lease := range req.Leases {
		keys[i], tokens[i] = leaseKeys.key(lease.Name), decimal(lease.Token)
	}
	listening := s.listeningTo(keys)
	found, err := s.release(ctx, keys, tokens)
	if err != nil {
		return backend.ReleaseResult{}, err
	}
	// A missing record was either swept after an earlier release, or lost by the store. In
	// the second case the session is gone too, so test that.
	if slices.Contains(found, "?") && !s.over.Load() {
		if _, err := s.admit(ctx, s.leases, nil); err != nil {
			return backend.ReleaseResult{}, err
		}
	}
	var res backend.ReleaseResult
	for i, answer := range found {
		answer, last, lost := strings.Cut(answer, " ")
		if lost {
			res.Lost = append(res.Lost, req.Leases[i].Name)
			noteLastToken(&res.LastTokens, req.Leases[i].Name, last)
		}
		heard, _ := strconv.Atoi(cmp.Or(answer, "0"))
		if listening[keys[i]] {
			heard--
		}
		if heard > 0 {
			if res.Waiters == nil {
				res.Waiters = map[string]int{}
			}
			res.Waiters[req.Leases[i].Name] = heard
		}
	}
	return res, nil
}

// release returns the answers of release.lua.
func (s *session) release(ctx context.Context, keys, tokens []string) ([]string, error) {
	found, err := s.ask(ctx, local, len(keys), s.store.cut(releaseScript, keys, s.leases.own, []string{s.id, s.lease}, tokens))
	if err != nil || !s.store.bySlot {
		return found, err
	}
	var gone []string
	for i, answer := range found {
		if !strings.HasPrefix(answer, "=") {
			gone = append(gone, keys[i])
		}
	}
	return found, s.unindex(ctx, s.leases, gone)
}
