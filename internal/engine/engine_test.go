package engine

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

// These tests script what the simulation's store never does: its tokens rise, it
// answers sensibly, and grants what it is asked for.

const leaseTime = 12 * time.Second

// script plays the store and the program against one engine.
type script struct {
	*Engine
	t      *testing.T
	calls  []*Call
	heard  []Notice
	events []Event
}

type idleSession struct{ backend.Session }

func newScript(t *testing.T, opened backend.OpenResult) *script {
	s := &script{Engine: New(Config{Lease: leaseTime, Renew: leaseTime / 3}, rand.New(rand.NewPCG(1, 1))), t: t}
	s.open("first", opened)
	return s
}

func (s *script) Notify(n Notice) { s.heard = append(s.heard, n) }

func (s *script) flush() {
	effects := s.Effects()
	s.calls, s.heard, s.events = append(s.calls, effects.Calls...), append(s.heard, effects.Notices...), append(s.events, effects.Events...)
}

// next advances the time until the engine makes a call of that kind.
func (s *script) next(op Op) *Call {
	s.t.Helper()
	for limit := s.now + leaseTime; s.now <= limit; {
		s.flush()
		if i := slices.IndexFunc(s.calls, func(c *Call) bool { return c.Op == op }); i >= 0 {
			call := s.calls[i]
			s.calls = slices.Delete(s.calls, i, i+1)
			return call
		}
		at, _ := s.NextTimer()
		s.Advance(max(at, s.now+1))
	}
	s.t.Fatalf("no call of op %d within a lease", op)
	return nil
}

func (s *script) answer(op Op, reply Reply) *Call {
	s.t.Helper()
	call := s.next(op)
	s.Reply(call, &reply)
	s.flush()
	return call
}

func (s *script) open(id string, opened backend.OpenResult) {
	opened.Session = idleSession{}
	s.answer(OpOpen, Reply{SessionID: id, Open: opened})
}

func (s *script) grant(answers ...backend.Answer) {
	s.t.Helper()
	s.answer(OpAcquire, Reply{Acquire: backend.AcquireResult{Answers: answers}})
}

func (s *script) elect(token int64) *Term {
	s.t.Helper()
	s.grant(backend.Answer{Outcome: backend.Granted, Token: token})
	last := s.heard[len(s.heard)-1]
	if last.Kind != Elected || last.Term.Token != token {
		s.t.Fatalf("token %d was not adopted: %+v", token, last)
	}
	return last.Term
}

func (s *script) stand(r Role) {
	r.Runner, r.Name = s, "job"
	if err := s.Start(&r); err != nil {
		s.t.Fatal(err)
	}
}

func TestANewSessionTakesAFallenTokenAndSaysSo(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime})
	s.stand(Role{Kind: Election})
	first := s.elect(7)
	s.answer(OpKeepAlive, Reply{Err: backend.ErrSessionExpired})
	if first.Reason() != SessionExpired {
		t.Fatalf("the reason is %d", first.Reason())
	}
	s.WorkDone(first)
	s.open("second", backend.OpenResult{Remaining: leaseTime, Recovers: true})
	s.elect(1)
	if !slices.ContainsFunc(s.events, func(e Event) bool { return e.Kind == TokenFell && strings.Contains(e.Err.Error(), "after token 7") }) {
		t.Fatalf("no report among %+v", s.events)
	}
}

func TestAClientWaitsByItselfIfTheBackendIgnoresALoss(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime})
	s.stand(Role{Kind: Election})
	first := s.elect(7)
	s.answer(OpKeepAlive, Reply{Err: backend.ErrSessionExpired})
	foundAt := s.now
	s.WorkDone(first)
	s.open("second", backend.OpenResult{Remaining: leaseTime})
	for range 3 {
		if slices.ContainsFunc(s.calls, func(c *Call) bool { return c.Op == OpAcquire }) {
			t.Fatalf("it asks for the name %v after the loss", s.now-foundAt)
		}
		s.answer(OpKeepAlive, Reply{KeepAlive: backend.KeepAliveResult{Remaining: leaseTime}})
	}
	s.elect(8)
	if waited := s.now - foundAt; waited < leaseTime || waited > leaseTime+time.Second {
		t.Fatalf("it waited for %v", waited)
	}
}

func TestAGrantThatWasUnderWayAtALossIsGivenBack(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime, Recovers: true})
	s.stand(Role{Kind: Election})
	acquire := s.next(OpAcquire)
	s.FoundLoss(0)
	s.Reply(acquire, &Reply{Acquire: backend.AcquireResult{Answers: []backend.Answer{{Outcome: backend.Granted, Token: 7}}}})
	if report := s.next(OpKeepAlive); report.Loss == nil || report.sentAt != 0 {
		t.Fatalf("the loss was not reported at once: %+v", report)
	}
	if release := s.next(OpRelease); len(s.heard) > 0 || release.Leases[0].Token != 7 {
		t.Fatalf("heard %+v, released %v", s.heard, release.Leases)
	}
}

func TestASessionDoesNotAdoptItsOwnTokenTwice(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime})
	s.stand(Role{Kind: Election})
	first := s.elect(7)
	s.answer(OpKeepAlive, Reply{KeepAlive: backend.KeepAliveResult{Remaining: leaseTime}})
	s.WorkDone(first)
	s.answer(OpRelease, Reply{})
	s.grant(backend.Answer{Outcome: backend.Granted, Token: 7})
	if call := s.answer(OpRelease, Reply{}); call.Leases[0].Token != 7 {
		t.Fatalf("released %v", call.Leases)
	}
	s.elect(8)
}

func TestNonsenseFromABackendIsAnErrorAndNoGrant(t *testing.T) {
	granted := backend.Answer{Outcome: backend.Granted, Token: 1}
	for name, answers := range map[string][]backend.Answer{
		"no answer":        nil,
		"too many answers": {granted, granted},
		"no outcome":       {{Token: 1}},
		"no token":         {{Outcome: backend.Granted}},
		"a negative token": {{Outcome: backend.Granted, Token: -1}},
		"a damaged record": {{Outcome: backend.Failed, Err: errors.New("damaged")}},
		"no error":         {{Outcome: backend.Failed, Token: 1}},
	} {
		s := newScript(t, backend.OpenResult{Remaining: leaseTime})
		s.stand(Role{Kind: Lock, Try: true})
		s.grant(answers...)
		if s.heard[0].Kind != Refused || s.heard[0].WaitCause.Err == nil || s.Tracked() != 0 {
			t.Errorf("%s: heard %+v, and %d records are kept", name, s.heard[0], s.Tracked())
		}
	}
}

func TestTheStoreMayShortenTheLeaseAndTheRenewInterval(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: 4 * time.Second, MaxRenewInterval: 500 * time.Millisecond})
	s.stand(Role{Kind: Election})
	term := s.elect(1)
	// A keep-alive that confirms less than the last one takes nothing away.
	call := s.answer(OpKeepAlive, Reply{KeepAlive: backend.KeepAliveResult{Leases: []backend.Lease{{Name: "job", Token: 1}}}})
	if call.sentAt != 500*time.Millisecond || term.Remaining(s.now) != 3500*time.Millisecond {
		t.Fatalf("renewed at %v, with %v left", call.sentAt, term.Remaining(s.now))
	}
}

func TestAnAbandonedSessionIsClosedNoSoonerThanItWouldExpire(t *testing.T) {
	s := &script{Engine: New(Config{Lease: leaseTime, Renew: leaseTime / 3, Margin: time.Second}, rand.New(rand.NewPCG(1, 1))), t: t}
	s.open("first", backend.OpenResult{Remaining: leaseTime})
	s.Advance(leaseTime - time.Second)
	if s.Session().State != Opening {
		t.Fatalf("the state is %d", s.Session().State)
	}
	if call := s.next(OpClose); call.sentAt != leaseTime {
		t.Fatalf("closed at %v", call.sentAt)
	}
}

func TestAnExtensionNeverUndoesAFalseAnswer(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime})
	s.stand(Role{Kind: Election})
	term, call := s.elect(1), s.next(OpKeepAlive)
	// The engine has read its clock in time, and is paused; a reader comes later.
	if term.Remaining(leaseTime) != 0 {
		t.Fatal("valid at the deadline")
	}
	s.Reply(call, &Reply{KeepAlive: backend.KeepAliveResult{Remaining: leaseTime, Leases: []backend.Lease{{Name: "job", Token: 1}}}})
	if term.Remaining(s.now) != 0 || term.Reason() != DeadlinePassed || s.Session().State != Opening {
		t.Fatalf("%v left, reason %d, state %d", term.Remaining(s.now), term.Reason(), s.Session().State)
	}

	for range 2000 {
		var (
			d        deadline
			extended bool
			left     time.Duration
			both     sync.WaitGroup
		)
		d.at.Store(10)
		both.Go(func() { extended = d.extend(20) })
		both.Go(func() { left = d.remaining(10) })
		both.Wait()
		if extended != (left > 0) || extended != (d.remaining(10) > 0) {
			t.Fatalf("extended is %v, but the reader saw %v left", extended, left)
		}
	}
}

func TestWhatIsAskedForWhileGatheringLeavesInOneCall(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime})
	names := []string{"a", "b", "c"}
	s.Gather()
	for _, name := range names {
		if err := s.Start(&Role{Runner: s, Kind: Lock, Name: name}); err != nil {
			t.Fatal(err)
		}
		s.flush()
	}
	s.Gathered()
	if call := s.next(OpAcquire); !slices.Equal(call.Names, names) {
		t.Fatalf("the first call asks for %v", call.Names)
	}
}

func TestAFullBatchWaitsForNothingButASecondCallInFlight(t *testing.T) {
	s := newScript(t, backend.OpenResult{Remaining: leaseTime, FullBatch: 2})
	s.Gather()
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		if err := s.Start(&Role{Runner: s, Kind: Lock, Name: name}); err != nil {
			t.Fatal(err)
		}
		s.flush()
	}
	first, second := s.next(OpAcquire), s.next(OpAcquire)
	s.Reply(second, &Reply{Acquire: backend.AcquireResult{Answers: []backend.Answer{{Outcome: backend.Busy}, {Outcome: backend.Busy}}}})
	got := [][]string{first.Names, second.Names, s.next(OpAcquire).Names}
	if want := [][]string{{"a", "b"}, {"c", "d"}, {"e", "f", "g"}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("the calls ask for %v, want %v", got, want)
	}
}
