package redis

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

const giveBackTimeout = time.Second

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	keys := leaseKeys.keys(req.Names)
	if err := s.admit(ctx, s.leases, keys); err != nil {
		return backend.AcquireResult{}, err
	}
	calls := s.store.cut(acquireScript, keys, s.leases.own, []string{s.id, s.lease}, nil)
	replies := s.store.send(ctx, s.store.client, replicated, calls)
	res, err := s.readGrants(keys, replies)
	if err != nil {
		s.giveBack(ctx, calls, replies)
		return backend.AcquireResult{}, err
	}
	return res, nil
}

func (s *session) readGrants(keys []string, replies []Reply) (backend.AcquireResult, error) {
	res := backend.AcquireResult{Answers: make([]backend.Answer, len(keys))}
	if err := firstError(replies); err != nil {
		return res, err
	}
	found, err := s.answers(replies, len(keys))
	if err != nil {
		return res, err
	}
	// A Close that overtook the call may have missed its grants.
	if s.over.Load() {
		return res, backend.ErrSessionExpired
	}
	for i, answer := range found {
		res.Answers[i] = parseAnswer(keys[i], answer)
	}
	if slices.ContainsFunc(res.Answers, func(a backend.Answer) bool { return a.Token != 0 }) {
		return res, s.store.confirmed(replicated, replies)
	}
	return res, nil
}

// parseAnswer reads "TOKEN" for a new grant, "=TOKEN" for an old one, or a holder.
func parseAnswer(key, answer string) backend.Answer {
	var res backend.Answer
	var err error
	switch {
	case strings.HasPrefix(answer, "@"), strings.HasPrefix(answer, "!"):
		res.Outcome = backend.Held
		res.Holder, err = parseHolder(key, answer)
	case strings.HasPrefix(answer, "="):
		res.Outcome = backend.AlreadyGranted
		res.Token, err = parseToken(answer[1:])
	default:
		res.Outcome = backend.Granted
		res.Token, err = parseToken(answer)
	}
	if err != nil {
		return backend.Answer{Outcome: backend.Failed, Err: err}
	}
	return res
}

// giveBack frees the new grants of an Acquire that failed. An older grant stays,
// since the caller may be relying on it. What this misses runs out by itself.
func (s *session) giveBack(ctx context.Context, calls []call, replies []Reply) {
	var keys, tokens []string
	for i, reply := range replies {
		for j, answer := range reply.Values[:min(len(reply.Values), len(calls[i].keys))] {
			if key := calls[i].keys[j]; parseAnswer(key, answer).Outcome == backend.Granted {
				keys, tokens = append(keys, key), append(tokens, answer)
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
	var res backend.ReleaseResult
	for i, answer := range found {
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

// release returns, for each lease that it freed, how many subscribers heard of it.
func (s *session) release(ctx context.Context, keys, tokens []string) ([]string, error) {
	found, err := s.ask(ctx, local, len(keys), s.store.cut(releaseScript, keys, s.leases.own, []string{s.id, s.lease}, tokens))
	if err != nil || !s.store.bySlot {
		return found, err
	}
	var gone []string
	for i, answer := range found {
		if answer != "=" {
			gone = append(gone, keys[i])
		}
	}
	return found, s.dismiss(ctx, s.leases, gone)
}
