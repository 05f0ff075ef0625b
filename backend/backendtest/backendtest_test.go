package backendtest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
	"github.com/simba-go/simba/internal/store/recovery"
)

var allChecks = slices.Concat(waitingChecks, promptChecks)

func judgeInVirtualTime(t *testing.T, c check, newStore func() backend.Backend, opts ...Option) (verdict error) {
	synctest.Test(t, func(t *testing.T) { verdict = c.judge(t.Context(), newStore(), newSettings(opts), t.Logf) })
	return verdict
}

func TestCatchesBrokenBackends(t *testing.T) {
	for _, broken := range brokenBackends {
		t.Run(broken.fault, func(t *testing.T) {
			c := allChecks[slices.IndexFunc(allChecks, func(c check) bool { return c.name == broken.check })]
			if err := judgeInVirtualTime(t, c, func() backend.Backend { return faults{}.store() }); err != nil {
				t.Fatalf("%s fails a sound backend: %v", c.name, err)
			}
			err := judgeInVirtualTime(t, c, func() backend.Backend { return broken.store() })
			if err == nil || errors.Is(err, errNotOffered) || !strings.Contains(err.Error(), broken.says) {
				t.Errorf("%s said %v, want a failure with %q", c.name, err, broken.says)
			}
		})
	}
}

func expectToPass(t *testing.T, newStore func() backend.Backend, opts ...Option) {
	t.Helper()
	for _, c := range allChecks {
		if err := judgeInVirtualTime(t, c, newStore, opts...); err != nil && !errors.Is(err, errNotOffered) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

// stalling delays each of a few calls, on its way there or back, by up to 1.5 s.
func stalling[Req, Res any](seed uint64) hook[Req, Res] {
	var mu sync.Mutex
	random, stalls := rand.New(rand.NewPCG(seed, 0)), 0
	stall := func() {
		mu.Lock()
		d := time.Duration(random.Int64N(int64(time.Millisecond)))
		if stalls < 3 && random.IntN(6) == 0 {
			stalls++
			d *= 1500
		}
		mu.Unlock()
		time.Sleep(d)
	}
	return func(_ *faultySession, req Req, next func(Req) (Res, error)) (Res, error) {
		stall()
		defer stall()
		return next(req)
	}
}

func TestPassesASoundBackendThatStalls(t *testing.T) {
	for seed := range uint64(10) {
		expectToPass(t, func() backend.Backend {
			return faults{
				cfg:       memstore.Config{ExpireUnlisted: seed%2 == 0},
				keepAlive: stalling[backend.KeepAliveRequest, backend.KeepAliveResult](seed),
				acquire:   stalling[backend.AcquireRequest, backend.AcquireResult](seed + 100),
			}.store()
		})
	}
}

func TestPassesABackendThatIsBusyOnce(t *testing.T) {
	expectToPass(t, func() backend.Backend {
		var asked, released sync.Map
		return faults{
			acquire: func(_ *faultySession, req backend.AcquireRequest, next acquireCall) (backend.AcquireResult, error) {
				if len(req.Names) == 1 {
					if _, before := asked.LoadOrStore(req.Names[0], true); !before {
						return backend.AcquireResult{Answers: []backend.Answer{{Outcome: backend.Busy}}}, nil
					}
				}
				return next(req)
			},
			release: func(_ *faultySession, req backend.ReleaseRequest, next releaseCall) (backend.ReleaseResult, error) {
				if len(req.Leases) == 1 {
					if _, before := released.LoadOrStore(req.Leases[0].Name, true); !before {
						return backend.ReleaseResult{Busy: []string{req.Leases[0].Name}}, nil
					}
				}
				return next(req)
			},
		}.store()
	})
}

// pingingStore keeps its sessions alive by itself, as ZooKeeper's driver does.
type pingingStore struct{ backend.Backend }

type pingingSession struct {
	backend.Session
	connected context.Context
	cut       context.CancelFunc
}

func (p pingingStore) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := p.Backend.OpenSession(ctx, req)
	if err != nil {
		return res, err
	}
	s := &pingingSession{Session: res.Session}
	s.connected, s.cut = context.WithCancel(context.Background())
	go func() {
		for {
			select {
			case <-time.After(req.LeaseDuration / 3):
				_, _ = s.KeepAlive(s.connected, backend.KeepAliveRequest{})
			case <-s.connected.Done():
				return
			}
		}
	}()
	res.Session = s
	return res, nil
}

func (s *pingingSession) Close(ctx context.Context) error {
	s.cut()
	return s.Session.Close(ctx)
}

func TestAbandonLetsSelfRenewingSessionsExpire(t *testing.T) {
	newStore := func() backend.Backend { return pingingStore{memstore.New(memstore.Config{})} }
	if judgeInVirtualTime(t, check{body: expiryIsFinal}, newStore) == nil {
		t.Error("a session expired without being abandoned")
	}
	expectToPass(t, newStore, nil, WithAbandon(func(s backend.Session) { s.(*pingingSession).cut() }))
}

func TestSlackAllowsLateExpiry(t *testing.T) {
	const late = 3 * time.Second
	newStore := func() backend.Backend {
		return opening(func(req *backend.OpenRequest) { req.LeaseDuration += late }).store()
	}
	c := check{body: expiryFreesLeases}
	if judgeInVirtualTime(t, c, newStore) == nil {
		t.Error("a late expiry passed without slack")
	}
	if err := judgeInVirtualTime(t, c, newStore, WithExpirySlack(late)); err != nil {
		t.Error(err)
	}
}

// decorated changes what OpenSession returns, and has none of a backend's optional interfaces.
type decorated struct {
	backend.Backend
	change func(*backend.OpenResult)
}

func (d decorated) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := d.Backend.OpenSession(ctx, req)
	d.change(&res)
	return res, err
}

func TestSkipsOnlyWhatIsNotOffered(t *testing.T) {
	wrap := func(res *backend.OpenResult) { res.Session = struct{ backend.Session }{res.Session} }
	unset := func(res *backend.OpenResult) { res.Abilities = backend.Abilities{} }
	const ofTheBackend = "ListAfterExpiry ReservationRunsOut ValidOptions List ListStates Break Reservation ReleaseFindsLoss QueueListAndBreak"
	for name, test := range map[string]struct {
		change func(*backend.OpenResult)
		want   string
	}{
		"a wrapped session":  {wrap, ofTheBackend},
		"Abilities is unset": {unset, ofTheBackend},
		"both": {
			func(res *backend.OpenResult) { wrap(res); unset(res) },
			"StateAfterExpiry ListAfterExpiry HintsReportReleases ReservationRunsOut QueueDeadTickets QueueShareRunsOut QueueHints ControlHints ValidOptions StateValues StateStampOrder StateNeedsLease StateHandover List ListStates Break Reservation ReleaseFindsLoss StateCompareAndSet StateBatches StateBatchRefusals " +
				"QueueOrder QueueTicketsLeave QueueReadersAndWriters QueueLimits QueueTokensFollowTheClock QueueChurn QueueListAndBreak ControlsCompareAndSet ControlsHaveOneWinner StateIsDeleted",
		},
	} {
		var skipped []string
		for _, c := range allChecks {
			err := judgeInVirtualTime(t, c, func() backend.Backend { return decorated{memstore.New(memstore.Config{}), test.change} })
			if errors.Is(err, errNotOffered) {
				skipped = append(skipped, c.name)
			} else if err != nil {
				t.Errorf("%s: %s: %v", name, c.name, err)
			}
		}
		if got := strings.Join(skipped, " "); got != test.want {
			t.Errorf("%s:\nskipped %s\nwant    %s", name, got, test.want)
		}
	}
}

// forgetful connects to one store, and changes each request that opens a session.
type forgetful struct {
	backend.Backend
	open func(*backend.OpenRequest)
}

func (f forgetful) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	f.open(&req)
	return f.Backend.OpenSession(ctx, req)
}

func TestCatchesBackendsThatRecoverBadly(t *testing.T) {
	sound := func(*backend.OpenRequest) {}
	for fault, broken := range map[string]struct {
		check string
		cfg   memstore.Config
		open  func(*backend.OpenRequest)
	}{
		"ignores a report":       {"ReportedLossStopsAllGrants", memstore.Config{IgnoreLosses: true}, sound},
		"drops a later report":   {"OneWaitForOneLoss", memstore.Config{}, func(req *backend.OpenRequest) { req.Loss = nil }},
		"does not wait":          {"EmptiedStoreIsNoticed", memstore.Config{RecoveryWait: recovery.FixedWait(0)}, sound},
		"waits for each session": {"ExpiryIsNoLoss", memstore.Config{}, func(req *backend.OpenRequest) { req.Loss = &backend.Loss{} }},
	} {
		c := recoveryChecks[slices.IndexFunc(recoveryChecks, func(c check) bool { return c.name == broken.check })]
		judge := func(cfg memstore.Config, open func(*backend.OpenRequest)) error {
			store := memstore.New(cfg)
			connect := func() backend.Backend { return forgetful{store.Connect(), open} }
			return judgeInVirtualTime(t, c, connect, func(s *settings) { s.connect, s.forget = connect, func() { store.Restore(memstore.Backup{}) } })
		}
		if err := judge(memstore.Config{}, sound); err != nil {
			t.Errorf("%s fails a sound backend: %v", c.name, err)
		}
		if judge(broken.cfg, broken.open) == nil {
			t.Errorf("%s passes a backend that %s", c.name, fault)
		}
	}
}
