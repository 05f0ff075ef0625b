package simba_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/memstore"
)

// deployOn gives the node its own view of the store, as each process has of a real one.
func (j *calJob) deployOn(store *memstore.Store, schedule simba.Schedule) (*node, *running) {
	n := newNode(j.t, store.Connect())
	return n, start(j.t, func(ctx context.Context) error { return n.Election("job").Schedule(ctx, schedule, j.run) })
}

func lossTest(t *testing.T, test func(*testing.T, *calJob, *memstore.Store)) {
	t.Helper()
	calTest(t, func(t *testing.T, j *calJob) {
		store := storeThatCanForget()
		j.store = store
		test(t, j, store)
	})
}

func TestATickThatALossMayHaveHiddenRunsOnlyIfAttemptsAreLeft(t *testing.T) {
	for attempts, want := range map[int]string{1: "1h0m0s 2h0m0s", 2: "1h0m0s 1h0m0s#2 2h0m0s"} {
		for _, emptied := range []bool{false, true} {
			t.Run(fmt.Sprint(attempts, " attempts, emptied: ", emptied), func(t *testing.T) {
				lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
					hourly := simba.Every(time.Hour).WithAttempts(attempts)
					_, first := j.deployOn(store, hourly)
					backup := store.Backup()
					calUntil(time.Hour + time.Minute)
					calMust(t, first.stop())
					if emptied {
						backup = memstore.Backup{}
					}
					store.Replace(backup)

					successor, _ := j.deployOn(store, hourly)
					calUntil(2*time.Hour + time.Second)
					j.wantTicks(want)
					doubted := calOnlyEvent(t, successor, simba.EventTickInterrupted)
					wantIs(t, doubted.Err, simba.ErrTickInDoubt)
					wantEqual(t, "the tick in doubt", doubted.Tick, simba.Tick{Time: calEpoch.Add(time.Hour), Attempt: 1})
				})
			})
		}
	}
}

func TestEveryTickBeforeALossIsReported(t *testing.T) {
	lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
		_, first := j.deployOn(store, simba.Every(time.Hour))
		backup := store.Backup()
		calUntil(3*time.Hour + time.Minute)
		calMust(t, first.stop())
		store.Replace(backup)
		successor, _ := j.deployOn(store, simba.Every(time.Hour))
		calUntil(3*time.Hour + 2*time.Minute)
		calWantMissed(t, successor, 2, time.Hour, 2*time.Hour)
		wantIs(t, calOnlyEvent(t, successor, simba.EventTicksMissed).Err, simba.ErrTickInDoubt)
		wantEqual(t, "the outcome", j.record().Outcome, calendar.Interrupted)
	})
}

func TestATickAfterALossIsCaughtUp(t *testing.T) {
	lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
		calUntil(time.Hour - 5*time.Second)
		store.Replace(memstore.Backup{})
		j.deployOn(store, simba.Every(time.Hour))
		calUntil(time.Hour + time.Minute)
		j.wantTicks("1h0m0s")
	})
}

func TestTheLastLeaderKnowsWhichTicksRan(t *testing.T) {
	lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
		hourly := simba.Every(time.Hour).WithAttempts(2)
		leader, _ := j.deployOn(store, hourly)
		follower, _ := j.deployOn(store, hourly)
		calUntil(time.Hour + time.Minute)
		store.Replace(memstore.Backup{})

		// The second loss comes after a tick that the store was down for.
		calUntil(2*time.Hour - time.Second)
		leader.link.Fail()
		follower.link.Fail()
		calUntil(2*time.Hour + 2*time.Second)
		store.Replace(memstore.Backup{})
		leader.link.Heal()
		follower.link.Heal()
		calUntil(2*time.Hour + time.Minute)
		j.wantTicks("1h0m0s 2h0m0s")
		wantEqual(t, "ticks in doubt", len(leader.eventsOf(simba.EventTickInterrupted))+len(follower.eventsOf(simba.EventTickInterrupted)), 0)
	})
}

func TestAFirstDeploymentLongAfterALossFillsNothingIn(t *testing.T) {
	lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
		other := newNode(t, store.Connect())
		store.Replace(store.Backup())
		calUntil(5*time.Hour + time.Minute)
		calOnlyEvent(t, other, simba.EventRecoveryEnded)
		n, _ := j.deployOn(store, simba.Every(time.Hour))
		calUntil(6*time.Hour + time.Second)
		j.wantTicks("6h0m0s")
		wantMessage(t, calOnlyEvent(t, n, simba.EventScheduleWarning).Err, "unless this job is new")
	})
}

func TestARecordThatWasDeletedByHandIsRestored(t *testing.T) {
	lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
		n, _ := j.deployOn(store, simba.Every(time.Hour))
		calUntil(time.Hour - time.Second)
		backup := store.Backup()
		calUntil(time.Hour + time.Millisecond)
		store.Restore(backup)
		n.Election("job").StepDown(0)
		calUntil(time.Hour + time.Minute)
		j.wantTicks("1h0m0s")
		wantEqual(t, "the outcome", j.record().Outcome, calendar.Completed)
		calOnlyEvent(t, n, simba.EventRecoveryBegan)
	})
}

func TestOnceRefusesATickThatALossMayHaveHidden(t *testing.T) {
	lossTest(t, func(t *testing.T, j *calJob, store *memstore.Store) {
		once := func() error { return j.once(newNode(t, store.Connect()), calHourly).wait() }
		// A caller that is early must not run the tick before a loss that precedes it.
		calUntil(time.Hour - 4*time.Second)
		calMust(t, once())
		j.wantStarts("1h0m0s")
		store.Replace(memstore.Backup{})
		for range 2 {
			wantIs(t, once(), simba.ErrTickInDoubt)
		}
		calUntil(2 * time.Hour)
		calMust(t, once())
		j.wantTicks("1h0m0s 2h0m0s")
	})
}

// laggingReads is a store behind a proxy that sends reads of state to a replica.
type laggingReads struct {
	lag time.Duration

	mu      sync.Mutex
	written []writeAt
}

type writeAt struct {
	backend.State
	at time.Time
}

type laggingSession struct {
	backend.Session
	backend.StateStore
	*laggingReads
}

func (s laggingSession) WriteState(ctx context.Context, req backend.WriteStateRequest) error {
	err := s.StateStore.WriteState(ctx, req)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && req.Slot == names.RunSlot {
		s.written = append(s.written, writeAt{req.State, time.Now()})
	}
	return err
}

func (s laggingSession) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	if req.Slot != names.RunSlot {
		return s.StateStore.ReadState(ctx, req)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	res := backend.ReadStateResult{StoreTime: time.Now()}
	for _, write := range s.written {
		if time.Since(write.at) >= s.lag {
			res.Found, res.State = true, write.State
		}
	}
	return res, nil
}

func TestReadsFromAReplicaRunNoTickTwice(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		replica := &laggingReads{lag: 2 * time.Second}
		j.store = calStore{j.store, func(s backend.Session) backend.Session { return laggingSession{s, s.(backend.StateStore), replica} }}
		j.work = calTakes(50 * time.Millisecond)
		first, _ := j.deploy(simba.Every(time.Minute))
		second, _ := j.deploy(simba.Every(time.Minute))
		calUntil(2*time.Minute + time.Second)
		first.Election("job").StepDown(time.Hour)
		calUntil(3*time.Minute + time.Second)
		second.Election("job").StepDown(0)
		calUntil(4*time.Minute + time.Second)
		j.wantTicks("1m0s 2m0s 3m0s 4m0s")
		for _, of := range []simba.EventType{simba.EventRecoveryBegan, simba.EventTickInterrupted, simba.EventTicksMissed} {
			wantEqual(t, string(of), len(first.eventsOf(of))+len(second.eventsOf(of)), 0)
		}
		wantMessage(t, second.eventsOf(simba.EventScheduleWarning)[0].Err, "replica")
	})
}

// stampedAhead is a store whose state was written under the token 1000.
type stampedAhead struct {
	backend.Session
	backend.StateStore
}

var highStamp = backend.Stamp{Token: 1000, Seq: 1}

func (stampedAhead) ReadState(context.Context, backend.ReadStateRequest) (backend.ReadStateResult, error) {
	return backend.ReadStateResult{Found: true, State: backend.State{Stamp: highStamp}}, nil
}

func (stampedAhead) WriteState(context.Context, backend.WriteStateRequest) error {
	return &backend.StampConflictError{Stored: highStamp}
}

func TestStateWithAHigherTokenIsNamedAndNotFoughtOver(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.store = calStore{j.store, func(s backend.Session) backend.Session { return stampedAhead{s, s.(backend.StateStore)} }}
		n, _ := j.deploy(simba.Every(time.Second))
		time.Sleep(15 * time.Second)
		synctest.Wait()
		if terms := len(n.eventsOf(simba.EventElected)); terms > 4 {
			t.Errorf("%d terms in 15s", terms)
		}
		failed := n.eventsOf(simba.EventScheduleFailed)[0].Err
		wantIs(t, failed, simba.ErrStateAhead)
		wantMessage(t, failed, "simba doctor")

		held := mustAcquire(t, n, "cursor")
		err := held.Checkpoint(t.Context(), nil)
		if !errors.Is(err, simba.ErrStateAhead) || errors.Is(err, simba.ErrTermExpired) || !held.Valid() {
			t.Errorf("Checkpoint gave %v, and the term ended with %q", err, held.Reason())
		}
	})
}
