package kubernetes

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// budget tells a batch when to begin no more names. Each name takes a request, so a large batch
// could outlast its caller's patience every time. What is left over is answered Busy.
func (s *session) budget() (isSpent func() bool) {
	began := time.Now()
	return func() bool { return time.Since(began) > s.length/4 }
}

// granting runs a call that may grant, unless the store is recovering. The marker is another
// Lease, so no write can depend on it. It is read after the grants, which are undone if they came in a wait.
func (s *session) granting(ctx context.Context, call func() (granted bool, _ error), undo func()) (backend.Recovery, error) {
	if err := s.alive(); err != nil {
		return backend.Recovery{}, err
	}
	pass, err := s.keeper.Admit(ctx, s.client)
	if err != nil {
		return backend.Recovery{}, err
	}
	granted, err := call()
	if err != nil || !granted {
		return pass.Recovery, err
	}
	recovered, err := s.keeper.Check(ctx, s.client, nil)
	if err != nil {
		return recovered, err
	}
	if recovered.Remaining > 0 {
		undo()
		return recovered, &backend.RecoveringError{Recovery: recovered}
	}
	return recovered, s.alive()
}

func isGrant(a backend.Answer) bool {
	return a.Outcome == backend.Granted || a.Outcome == backend.AlreadyGranted
}

func (s *session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	answers := make([]backend.Answer, len(req.Names))
	recovered, err := s.granting(ctx, func() (bool, error) {
		err := s.acquireAll(ctx, req.Names, answers)
		return slices.ContainsFunc(answers, isGrant), err
	}, func() {
		var undo backend.ReleaseRequest
		for i, a := range answers {
			if a.Outcome == backend.Granted {
				undo.Leases = append(undo.Leases, backend.Lease{Name: req.Names[i], Token: a.Token})
			}
		}
		_, _ = s.Release(ctx, undo) // The next keep-alive shows the client what is left.
	})
	if err != nil {
		return backend.AcquireResult{}, err
	}
	return backend.AcquireResult{Answers: answers, Recovery: recovered}, nil
}

func (s *session) acquireAll(ctx context.Context, names []string, answers []backend.Answer) error {
	c := s.census()
	if len(names) > few {
		if err := s.answerHeld(ctx, c, names, answers); err != nil {
			return err
		}
	}
	isSpent := s.budget()
	return forEach(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		switch {
		case answers[i].Outcome != 0:
		case isSpent():
			answers[i].Outcome = backend.Busy
		default:
			answers[i], err = s.acquire(ctx, c, name)
		}
		return err
	})
}

// answerHeld settles the names that others hold with one list, which also spares new names their first read.
func (s *session) answerHeld(ctx context.Context, c *census, names []string, answers []backend.Answer) error {
	rows, err := s.summaries(ctx, kindName.selector())
	if err != nil {
		return err
	}
	for i, name := range names {
		at := s.placeOfName(name)
		row, exists := rows[at.object]
		if !exists {
			s.cache.put(s.blank(at))
		}
		r := row.record(name)
		if r == nil || r.isHeldBy(s.id) {
			continue
		}
		if err := c.prune(ctx, r); err != nil && !isDamage(err) {
			return err
		} else if err == nil && r.Holder != nil {
			answers[i] = inTheWay(c, r, 0)
		}
	}
	return nil
}

func (s *session) acquire(ctx context.Context, c *census, name string) (answer backend.Answer, _ error) {
	err := s.change(ctx, name, func(r *record) error {
		if err := c.prune(ctx, r); err != nil {
			return err
		}
		switch holder, held := c.holder(r); {
		case r.isHeldBy(s.id):
			answer = backend.Answer{Outcome: backend.AlreadyGranted, Token: r.Token}
		case held:
			answer = backend.Answer{Outcome: backend.Held, Holder: holder}
		case len(r.Tickets) > 0:
			answer = inTheWay(c, r, len(r.Tickets))
		default:
			answer = s.grant(r)
		}
		return nil
	})
	if isDamage(err) {
		return backend.Answer{Outcome: backend.Failed, Err: err}, nil
	}
	if err == nil && isGrant(answer) {
		s.noteGrant(name, answer.Token)
	}
	return answer, err
}

func (s *session) grant(r *record) backend.Answer {
	r.Holder = &holding{Session: s.id, Host: s.host, Since: s.api.clock.now().UTC().Truncate(time.Millisecond)}
	return backend.Answer{Outcome: backend.Granted, Token: s.nextToken(r)}
}

func (s *session) noteGrant(name string, token int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreleased[name] = token
}

// isFirstRelease is true once for each grant, so that a release which is repeated reports no loss.
func (s *session) isFirstRelease(l backend.Lease) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, granted := s.unreleased[l.Name]
	if granted = granted && token == l.Token; granted {
		delete(s.unreleased, l.Name)
	}
	return granted
}

func (s *session) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	var mu sync.Mutex
	res, isSpent := backend.ReleaseResult{LastTokens: backend.LastTokens{}}, s.budget()
	err := forEach(ctx, req.Leases, func(ctx context.Context, _ int, given backend.Lease) error {
		if isSpent() {
			mu.Lock()
			defer mu.Unlock()
			res.Busy = append(res.Busy, given.Name)
			return nil
		}
		first := s.isFirstRelease(given)
		held, last, err := s.release(ctx, given)
		if isDamage(err) {
			return nil // Nobody holds what cannot be read.
		}
		if err == nil && first && !held {
			mu.Lock()
			defer mu.Unlock()
			res.Lost, res.LastTokens[given.Name] = append(res.Lost, given.Name), last
		}
		return err
	})
	return res, err
}

func (s *session) release(ctx context.Context, given backend.Lease) (held bool, lastToken int64, err error) {
	err = s.change(ctx, given.Name, func(r *record) error {
		held, lastToken = r.isHeldBy(s.id) && r.Token == given.Token, r.Token
		if r.Holder != nil && r.Holder.Session == s.id && r.Token == given.Token {
			r.Holder = nil
		}
		return nil
	})
	return held, lastToken, err
}
