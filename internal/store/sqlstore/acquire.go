package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// passTries is how often an acquire tries, reading the marker anew after each stale pass.
const passTries = 3

// errStalePass says that the marker or the server is not as the pass has it.
var errStalePass = errors.New("the server or its recovery marker keeps changing; do all connections reach one primary?")

// Acquire implements backend.Session.
func (s *Session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	if err := s.mayAskFor(req.Names); err != nil {
		return backend.AcquireResult{}, err
	}
	var answers []backend.Answer
	recovered, err := s.withPass(ctx, func(applicant Applicant) (_ bool, err error) {
		answers, err = s.acquire(ctx, applicant, req.Names)
		return slices.ContainsFunc(answers, isGranted), err
	})
	if err != nil {
		return backend.AcquireResult{}, err
	}
	s.grants.note(req.Names, answers)
	return backend.AcquireResult{Answers: answers, Recovery: recovered}, nil
}

func (s *Session) mayAskFor(names []string) error {
	if s.over.Load() {
		return backend.ErrSessionExpired
	}
	if at := slices.IndexFunc(names, isOwn); at >= 0 {
		return fmt.Errorf("%q is a name for Simba's own records", names[at])
	}
	return nil
}

// withPass makes an attempt that may grant, and repeats it if its pass was stale.
func (s *Session) withPass(ctx context.Context, attempt func(Applicant) (granted bool, _ error)) (backend.Recovery, error) {
	for range passTries {
		applicant, recovered, err := s.apply(ctx)
		if err != nil {
			return backend.Recovery{}, err
		}
		granted, err := attempt(applicant)
		// If the pass went stale midway, the grants so far must still be reported. The other
		// names are answered Busy, so the caller asks again.
		if err == nil || errors.Is(err, errStalePass) && granted {
			if s.UsesOneConnection() && granted {
				s.db.widen()
			}
			return recovered, nil
		}
		if errors.Is(err, errStalePass) {
			err = s.checkUnlessDoneAfter(ctx, time.Now())
		}
		if err != nil {
			return backend.Recovery{}, err
		}
	}
	return backend.Recovery{}, errStalePass
}

// acquire answers Busy for the names that an error kept it from.
func (s *Session) acquire(ctx context.Context, applicant Applicant, all []string) ([]backend.Answer, error) {
	answers := slices.Repeat([]backend.Answer{{Outcome: backend.Busy}}, len(all))
	pending := answers
	for names := range slices.Chunk(all, s.store.dialect.MaxBatch) {
		tokens := make([]int64, len(names))
		applicant.Heed = s.heed()
		// If it is simba_ticket that has gone, the long way does without it.
		if err := s.store.dialect.TakeFree(ctx, s.db, applicant, names, tokens); err != nil && (applicant.Heed != HeedTickets || !s.store.lacksTable(err)) {
			return answers, err
		}
		var rest []string
		for i, name := range names {
			if tokens[i] == 0 {
				rest = append(rest, name)
			} else {
				pending[i] = granted(tokens[i])
			}
		}
		contested, err := s.contest(ctx, applicant, rest)
		for i, name := range names {
			if answer, answered := contested[name]; answered {
				pending[i] = answer
			}
		}
		if err != nil {
			return answers, err
		}
		pending = pending[len(names):]
	}
	return answers, nil
}

func granted(token int64) backend.Answer {
	return backend.Answer{Outcome: backend.Granted, Token: token}
}

func isGranted(answer backend.Answer) bool { return answer.Outcome == backend.Granted }
