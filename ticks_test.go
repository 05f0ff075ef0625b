package simba_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

var calMinutely = simba.Every(time.Minute)

func TestTicksAreClaimedThenRunThenRecorded(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(2 * time.Second)
		calUntil(70 * time.Second)
		n, _ := j.deploy(calMinutely, simba.WithMetadata(map[string]string{"host": "web-1"}))
		j.deploy(calMinutely)
		calUntil(121 * time.Second)
		wantEqual(t, "outcome", j.record().Outcome, calendar.Running)
		calUntil(190 * time.Second)
		j.wantTicks("2m0s 3m0s")
		j.wantStarts("2m0s 3m0s")
		tick, ended := calEpoch.Add(3*time.Minute), calEpoch.Add(182*time.Second)
		wantEqual(t, "record", j.record(), calendar.Record{
			Version: 1, Schedule: "@every 1m0s", Settled: tick, NextTick: tick.Add(time.Minute), Tick: tick, Attempt: 1,
			Outcome: calendar.Completed, Host: "web-1", Ended: ended, DurationMillis: 2000, LastSuccess: ended,
		})
		wantEqual(t, "reports of missed ticks", len(n.eventsOf(simba.EventTicksMissed)), 0)
		wantEqual(t, "last success", n.eventsOf(simba.EventTickScheduled)[2].LastSuccess, ended)
	})
}

func TestANewLeaderCatchesUpOnce(t *testing.T) {
	everyTwoHours := simba.Every(2 * time.Hour)
	for name, c := range map[string]struct {
		schedule simba.Schedule
		back     time.Duration
		ticks    string
		missed   int
	}{
		"within the default": {everyTwoHours, 7 * time.Hour, "6h0m0s", 2},
		"past the default":   {everyTwoHours, 7*time.Hour + time.Second, "", 3},
		"a longer catch-up":  {everyTwoHours.WithCatchUp(2 * time.Hour), 7*time.Hour + time.Second, "6h0m0s", 2},
		"no catch-up":        {everyTwoHours.WithCatchUp(0), 6*time.Hour + time.Second, "", 3},
	} {
		t.Run(name, func(t *testing.T) {
			calTest(t, func(t *testing.T, j *calJob) {
				for _, at := range []time.Duration{0, c.back, c.back + time.Minute} {
					calUntil(at)
					n, leader := j.deploy(c.schedule)
					if at == c.back {
						calWantMissed(t, n, c.missed, 2*time.Hour, time.Duration(c.missed)*2*time.Hour)
					} else {
						wantEqual(t, "reports of missed ticks", len(n.eventsOf(simba.EventTicksMissed)), 0)
					}
					calMust(t, errors.Join(leader.stop(), n.Close()))
				}
				j.wantTicks(c.ticks)
			})
		})
	}
}

func TestWithNoCatchUpABlipCostsNoTick(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n, _ := j.deploy(calMinutely.WithCatchUp(0))
		n.link.Once("ReadState", faultlink.LoseReply)
		calUntil(70 * time.Second)
		j.wantTicks("1m0s")
	})
}

func TestAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		attempts      int
		ticks, starts string
	}{
		"one":                 {1, "1m0s 2m0s", "1m0s 2m0s"},
		"until they are used": {3, "1m0s 1m0s#2 1m0s#3 2m0s", "1m0s 1m1s 1m3s 2m0s"},
		"until the next tick": {99, "1m0s 1m0s#2 1m0s#3 1m0s#4 1m0s#5 1m0s#6 2m0s", "1m0s 1m1s 1m3s 1m7s 1m15s 1m31s 2m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			calTest(t, func(t *testing.T, j *calJob) {
				j.work = calFails
				j.deploy(calMinutely.WithAttempts(c.attempts))
				calUntil(2 * time.Minute)
				j.wantTicks(c.ticks)
				j.wantStarts(c.starts)
				wantEqual(t, "outcome", j.record().Outcome, calendar.Failed)
			})
		})
	}
}

func TestARunThatIsCutOff(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for attempts, want := range map[int]struct {
			ticks   string
			outcome calendar.Outcome
		}{1: {"5m0s", calendar.Interrupted}, 3: {"5m0s 5m0s#2", calendar.Completed}} {
			t.Run(fmt.Sprint("crash=", crash, " attempts=", attempts), func(t *testing.T) {
				calTest(t, func(t *testing.T, j *calJob) {
					j.work = calTakes(time.Minute)
					schedule := simba.Every(5 * time.Minute).WithAttempts(attempts)
					reporter, leader := j.deploy(schedule)
					successor, _ := j.deploy(schedule)
					calUntil(301 * time.Second)
					if crash {
						reporter.link.Fail()
						reporter = successor
					} else {
						calMust(t, leader.stop())
					}
					calUntil(9 * time.Minute)
					j.wantTicks(want.ticks)
					wantEqual(t, "outcome", j.record().Outcome, want.outcome)
					wantEqual(t, "interrupted", calOnlyEvent(t, reporter, simba.EventTickInterrupted).Tick, j.all()[0].Tick)
				})
			})
		}
	}
}

func TestAnOverrunSkipsTicksAndReportsThem(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(150 * time.Second)
		n, _ := j.deploy(calMinutely)
		calUntil(5 * time.Minute)
		j.wantTicks("1m0s 4m0s")
		calWantMissed(t, n, 2, 2*time.Minute, 3*time.Minute)
	})
}

func TestALostReplyToAClaimRunsTheTickOnce(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n, _ := j.deploy(calMinutely)
		calUntil(30 * time.Second)
		n.link.Once("WriteState", faultlink.LoseReply)
		calUntil(70 * time.Second)
		j.wantTicks("1m0s")
		wantEqual(t, "outcome", j.record().Outcome, calendar.Completed)
		wantIs(t, calOnlyEvent(t, n, simba.EventScheduleFailed).Err, simba.ErrUnavailable)
	})
}

func TestAClaimThatIsNeverConfirmedDoesNotRun(t *testing.T) {
	for name, hold := range map[string]func() error{
		"lost": func() error { return errStoreDown },
		"late": func() error { time.Sleep(lease - time.Millisecond); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			calTest(t, func(t *testing.T, j *calJob) {
				n, _ := j.deploy(calMinutely)
				successor, _ := j.deploy(calMinutely)
				calUntil(30 * time.Second)
				n.link.Once("WriteState", func(land func() error) error {
					n.link.Fail()
					return errors.Join(land(), hold())
				})
				calUntil(130 * time.Second)
				j.wantTicks("2m0s")
				wantEqual(t, "interrupted", calOnlyEvent(t, successor, simba.EventTickInterrupted).Tick.Time, calEpoch.Add(time.Minute))
			})
		})
	}
}

func TestADrainDuringAClaimLeavesTheTickToTheSuccessor(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Second)
		n, leader := j.deploy(calMinutely)
		j.deploy(calMinutely)
		n.link.Once("WriteState", func(land func() error) error {
			leader.cancel()
			time.Sleep(time.Millisecond)
			return land()
		})
		calUntil(90 * time.Second)
		j.wantTicks("1m0s")
		wantEqual(t, "outcome", j.record().Outcome, calendar.Completed)
	})
}

func TestAJobKeepsItsPaceWhileAllNodesRestart(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		for at := 3 * time.Second; at < 3*time.Minute; at += 10 * time.Second {
			calUntil(at)
			var nodes []*node
			for range 3 {
				n, _ := j.deploy(simba.Every(30 * time.Second))
				nodes = append(nodes, n)
			}
			calUntil(at + 6*time.Second) // so that every tick falls while all are down
			for _, n := range nodes {
				calMust(t, n.Close())
			}
		}
		j.wantTicks("30s 1m0s 1m30s 2m0s 2m30s")
		j.wantStarts("33s 1m3s 1m33s 2m3s 2m33s")
	})
}

func TestEachPartitionRunsEachTickOnceThroughARebalance(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		var members []*running
		for i := range 3 {
			calUntil(time.Duration(i) * time.Minute)
			group := newNode(t, j.store).Group("job", 8, simba.WithEvenSpread())
			members = append(members, start(t, func(ctx context.Context) error {
				return group.Schedule(ctx, calMinutely, func(ctx context.Context, t *simba.Term, _ int) error { return j.run(ctx, t) })
			}))
		}
		calUntil(3*time.Minute - time.Millisecond)
		calMust(t, members[0].stop())
		calUntil(210 * time.Second)
		ticks := map[string]string{}
		for _, run := range j.all() {
			ticks[run.name] += fmt.Sprint(run.Time.Minute())
		}
		for partition := range 8 {
			wantEqual(t, "ticks", ticks[fmt.Sprint("job.", partition)], "123")
		}
	})
}

func TestADamagedRecordRunsNothingAndIsReported(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.plant(`{"version":2}`)
		n, leader := j.deploy(calMinutely)
		calUntil(3 * time.Minute)
		wantMessage(t, n.eventsOf(simba.EventScheduleFailed)[0].Err, "damaged")
		wantEqual(t, "reason", n.eventsOf(simba.EventRevoked)[0].Reason, simba.ReasonSteppedDown)
		calMust(t, leader.stop())
		_, err := n.Lock("job").Once(t.Context(), calMinutely, j.run)
		wantMessage(t, err, "damaged")
		j.wantTicks("")
	})
}

func TestAStoreWithoutStateSaysSoAndStillLocks(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		noTable := faultlink.New(j.store)
		noTable.On("ReadState", func(func() error) error { return fmt.Errorf("%w: add the table", errors.ErrUnsupported) })
		noState := withoutAbilities{j.store}
		for advice, store := range map[string]backend.Backend{"add the table": noTable, "keeps no stored state": noState} {
			client, err := simba.New(store, quiet)
			calMust(t, err)
			_, onceErr := client.Lock("job").Once(t.Context(), calMinutely, j.run)
			for _, err := range []error{
				onceErr,
				client.Election("job").Schedule(t.Context(), calMinutely, j.run),
				client.Group("job", 3).Schedule(t.Context(), calMinutely, func(context.Context, *simba.Term, int) error { return nil }),
				client.Lock("job").Do(t.Context(), func(ctx context.Context, t *simba.Term) error {
					_, _, err := t.LastCheckpoint(ctx)
					return err
				}),
			} {
				wantIs(t, err, errors.ErrUnsupported)
				wantMessage(t, err, advice)
				wantEqual(t, "taken for an outage", errors.Is(err, simba.ErrUnavailable), false)
			}
			calMust(t, client.Close())
		}
		j.wantTicks("")
	})
}
