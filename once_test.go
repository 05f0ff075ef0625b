package simba_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

var (
	calHourly    = simba.Every(time.Hour).WithCatchUp(5 * time.Minute)
	errCalNotRun = errors.New("another caller ran it")
)

// once calls Once in the background. It ends with errCalNotRun in place of (false, nil).
func (j *calJob) once(n *node, schedule simba.Schedule, opts ...simba.AcquireOption) *running {
	return start(j.t, func(ctx context.Context) error {
		ran, err := n.Lock("job").Once(ctx, schedule, j.run, opts...)
		if !ran && err == nil {
			return errCalNotRun
		}
		return err
	})
}

func TestOnceRunsATickOnOneOfManyHosts(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Millisecond)
		for _, hour := range []time.Duration{time.Hour, 2 * time.Hour} {
			var calls []*running
			for _, offset := range []time.Duration{-5, -5, 0, 20, 55} {
				calUntil(hour + offset*time.Second)
				n := newNode(t, j.store)
				calls = append(calls, j.once(n, calHourly))
			}
			calMust(t, calls[0].wait())
			for _, call := range calls[1:] {
				wantIs(t, call.wait(), errCalNotRun)
			}
		}
		j.wantTicks("1h0m0s 2h0m0s")
		wantEqual(t, "outcome", j.record().Outcome, calendar.Completed)
	})
}

func TestOnceDoesNotWaitForTheRunOfAnother(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Minute)
		runner, other := j.once(newNode(t, j.store), calHourly), newNode(t, j.store)
		wantIs(t, j.once(other, calHourly, simba.MaxWait(0)).wait(), errCalNotRun)
		wantIs(t, j.once(other, calCron(t, "TZ=Asia/Tokyo @hourly")).wait(), errCalNotRun)
		wantEqual(t, "the run is over", runner.returned(), false)
		wantMessage(t, calOnlyEvent(t, other, simba.EventScheduleWarning).Err, "TZ=Asia/Tokyo 0 * * * *")
		calMust(t, runner.wait())
	})
}

func TestOnceWaitsForALockThatIsHeldWithoutAClaim(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		held, n := mustAcquire(t, newNode(t, j.store), "job"), newNode(t, j.store)
		wantEqual(t, "wait", timed(func() { wantIs(t, j.once(n, calHourly).wait(), simba.ErrHeld) }), 5*time.Minute)
		call := j.once(n, calHourly)
		time.Sleep(time.Minute)
		calMust(t, errors.Join(held.Close(), call.wait()))
		j.wantTicks("0s")
	})
}

func TestOnceOnASlowOrFailedStore(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n := newNode(t, j.store)
		n.link.Fail()
		wantIs(t, j.once(n, calHourly, simba.MaxWait(time.Second)).wait(), simba.ErrUnavailable)
		n.link.Delay(400 * time.Millisecond)
		calMust(t, j.once(n, calHourly).wait())
		j.wantTicks("0s")
	})
}

func TestOnceSurvivesALostReplyAndDoesNotRepeatAFailure(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calFails
		n := newNode(t, j.store)
		n.link.Once("WriteState", faultlink.LoseReply)
		wantIs(t, j.once(n, calHourly).wait(), errBroken)
		wantIs(t, j.once(n, calHourly).wait(), errCalNotRun)
		j.wantTicks("0s")
		wantEqual(t, "outcome", j.record().Outcome, calendar.Failed)
	})
}

func TestOnceReportsACrashedRunAndMissedTicks(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Hour)
		crashed := newNode(t, j.store)
		call := j.once(crashed, calHourly)
		crashed.link.Fail()
		wantIs(t, call.wait(), simba.ErrTermExpired)
		_ = crashed.Close() // it cannot reach the store

		calUntil(3 * time.Hour)
		n := newNode(t, j.store)
		wantIs(t, j.once(n, calHourly.WithTimeout(time.Second)).wait(), context.DeadlineExceeded)
		wantEqual(t, "interrupted", calOnlyEvent(t, n, simba.EventTickInterrupted).Tick.Time, calEpoch)
		calWantMissed(t, n, 2, time.Hour, 2*time.Hour)
	})
}

func TestOnceRefusesTheWrongTick(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		calUntil(time.Hour - 6*time.Second)
		n := newNode(t, j.store)
		err := j.once(n, calHourly).wait()
		wantIs(t, err, simba.ErrNoTick)
		wantMessage(t, err, "the last was at 2000-01-01T00:00:00Z and the next is at 2000-01-01T01:00:00Z")

		calUntil(time.Hour)
		ahead := newNode(t, calAhead(j.store, func() time.Duration { return time.Hour }))
		wantIs(t, j.once(ahead, calHourly).wait(), simba.ErrNoTick)

		j.plant(`{"version":1,"settled":"2000-01-01T02:00:00Z","tick":"2000-01-01T02:00:00Z","attempt":1,"outcome":"completed"}`)
		held, ok := errors.AsType[*simba.HeldError](j.once(n, calHourly).wait())
		if !ok || !errors.Is(held, simba.ErrHeld) || !held.LaterTick.After(time.Now()) {
			t.Fatalf("got %v, want a HeldError with the later tick", held)
		}
		j.wantTicks("")
	})
}
