package simba_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

func onHost(host string) simba.Option { return simba.WithMetadata(map[string]string{"host": host}) }

// operated is the job, as a client that does not run it has it.
func (j *calJob) operated() *simba.Job { return newNode(j.t, j.store, onHost("desk")).Job("job") }

// wantHistory takes "TICK:OUTCOME" for each run, newest first, with "!" after the tick of a triggered one.
func (j *calJob) wantHistory(want string) []simba.Run {
	j.t.Helper()
	synctest.Wait()
	runs, err := j.operated().History(j.t.Context())
	calMust(j.t, err)
	var got []string
	for _, run := range runs {
		tick := run.Tick.Time.Sub(calEpoch).String()
		if run.Tick.Time.IsZero() {
			tick = "-"
		}
		got = append(got, tick+map[bool]string{true: "!"}[run.Tick.Triggered]+":"+string(run.Outcome))
	}
	wantEqual(j.t, "history", strings.Join(got, " "), want)
	return runs
}

// holdAsOlderNode takes a name for a session that has a host and knows no controls.
func holdAsOlderNode(t *testing.T, store backend.Backend, name string) {
	t.Helper()
	opened, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour, Metadata: map[string]string{"host": "old", "pid": "7"}})
	calMust(t, err)
	res, err := opened.Session.Acquire(t.Context(), backend.AcquireRequest{Names: []string{name}})
	calMust(t, err)
	wantEqual(t, "the older node's acquire", res.Answers[0].Outcome, backend.Granted)
}

func TestAStopLetsARunFinish(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		takes, stopTakes time.Duration
		opt              simba.Option
		history          string
	}{
		"within the finish timeout": {takes: 8 * s, stopTakes: 7 * s, history: "1m0s:completed"},
		"beyond it":                 {takes: 30 * s, stopTakes: 10 * s, history: "1m0s:interrupted"},
		"with a longer one":         {takes: 30 * s, stopTakes: 29 * s, opt: simba.WithFinishTimeout(time.Minute), history: "1m0s:completed"},
		"with none":                 {takes: 8 * s, opt: simba.WithFinishTimeout(0), history: "1m0s:interrupted"},
		"an idle job":               {takes: s / 2, history: "1m0s:completed"},
	} {
		t.Run(name, func(t *testing.T) {
			calTest(t, func(t *testing.T, j *calJob) {
				j.work = calTakes(c.takes)
				_, run := j.deploy(simba.Every(time.Minute), c.opt)
				calUntil(61 * s)
				wantEqual(t, "the stop", timed(func() { wantIs(t, run.stop(), nil) }), c.stopTakes)
				j.wantHistory(c.history)
			})
		})
	}
}

func TestAShutdownThatRunsOutOfTimeEndsTheFinish(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Hour)
		n, run := j.deploy(simba.Every(time.Minute))
		calUntil(61 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		wantIs(t, n.Shutdown(ctx), context.DeadlineExceeded)
		wantEqual(t, "the rest of the shutdown", timed(func() { wantIs(t, run.wait(), simba.ErrClosed) }), 0)
	})
}

func TestALossEndsTheFinish(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Hour)
		n, run := j.deploy(simba.Every(time.Minute), simba.WithFinishTimeout(time.Hour))
		calUntil(61 * time.Second)
		n.link.Fail()
		if took := timed(func() { wantIs(t, run.stop(), nil) }); took > lease {
			t.Fatalf("the run outlived its term: %v", took)
		}
	})
}

func TestAChangedScheduleCountsFromWhenItWasFirstSeen(t *testing.T) {
	old, edited := "30 2 * * *", "0 3 * * *"
	at := func(hour, minute time.Duration) time.Duration { return hour*time.Hour + minute*time.Minute }
	t.Run("an edit after both times", func(t *testing.T) {
		calTest(t, func(t *testing.T, j *calJob) {
			_, run := j.deploy(calCron(t, old))
			calUntil(at(3, 10))
			wantIs(t, run.stop(), nil)
			j.deploy(calCron(t, edited))
			calUntil(at(4, 0))
			j.wantHistory("2h30m0s:completed")
			wantEqual(t, "the next tick", j.record().NextTick.Sub(calEpoch), 27*time.Hour)
		})
	})
	t.Run("nodes that disagree and lead in turn", func(t *testing.T) {
		calTest(t, func(t *testing.T, j *calJob) {
			a, _ := j.deploy(calCron(t, old))
			b, _ := j.deploy(calCron(t, edited))
			calUntil(at(3, 10))
			a.Election("job").StepDown(time.Minute)
			calUntil(at(3, 20))
			b.Election("job").StepDown(time.Minute)
			calUntil(at(4, 0))
			j.wantHistory("3h0m0s:missed 2h30m0s:completed")
		})
	})
	t.Run("a tick that both have, during the restart", func(t *testing.T) {
		calTest(t, func(t *testing.T, j *calJob) {
			_, run := j.deploy(calCron(t, "0 3 * * *"))
			calUntil(at(2, 59))
			wantIs(t, run.stop(), nil)
			calUntil(at(3, 1))
			j.deploy(calCron(t, "0 3,15 * * *"))
			j.wantHistory("3h0m0s:completed")
		})
	})
	t.Run("a tick that only the old one has, during the restart", func(t *testing.T) {
		calTest(t, func(t *testing.T, j *calJob) {
			_, run := j.deploy(calCron(t, old))
			calUntil(at(2, 29))
			wantIs(t, run.stop(), nil)
			calUntil(at(3, 1))
			j.deploy(calCron(t, edited))
			j.wantHistory("2h30m0s:missed")
		})
	})
}

func TestJitterIsSteadyAndKeepsTheTicks(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		schedule := simba.Every(time.Hour).WithJitter(30 * time.Minute).WithCatchUp(0)
		_, run := j.deploy(schedule)
		j.deploy(schedule)
		calUntil(90 * time.Minute)
		wantIs(t, run.stop(), nil)
		calUntil(150 * time.Minute)
		j.wantTicks("1h0m0s 2h0m0s")
		first, second := j.all()[0], j.all()[1]
		if offset := first.at.Sub(first.Time); offset <= time.Minute || offset != second.at.Sub(second.Time) {
			t.Fatalf("the offsets are %v and %v", offset, second.at.Sub(second.Time))
		}
	})
}

func TestTrigger(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(20 * time.Second)
		j.deploy(simba.Every(time.Minute).WithCatchUp(0))
		job := j.operated()
		calUntil(50 * time.Second)
		wantEqual(t, "the wait", timed(func() { calMust(t, job.Trigger(t.Context(), simba.WaitForRun())) }).Truncate(time.Second), 20*time.Second)
		calMust(t, job.Trigger(t.Context(), simba.AtTick(calEpoch)))
		calUntil(115 * time.Second)
		// The tick waits for the triggered run, and the next trigger for the tick's.
		j.wantStarts("50s 1m10s 1m30s")
		j.wantHistory("0s!:completed 1m0s:completed 50s!:completed")

		j.work = calFails
		err := job.Trigger(t.Context(), simba.WaitForRun())
		wantIs(t, err, simba.ErrRunFailed)
		wantMessage(t, err, errBroken.Error())
		wantMessage(t, job.Trigger(t.Context(), simba.AtTick(calEpoch.Add(time.Second)), simba.WaitForRun()), "no tick")
		wantMessage(t, job.Trigger(t.Context(), simba.AtTick(calEpoch.Add(time.Hour))), "still to come")
		wantEqual(t, "runs", len(j.all()), 4)
	})
}

func TestATriggerRunsOnceAcrossACrash(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Minute)
		leader, _ := j.deploy(simba.Every(time.Hour).WithAttempts(3))
		j.deploy(simba.Every(time.Hour))
		job := j.operated()
		calUntil(10 * time.Second)
		waiting := start(t, func(ctx context.Context) error { return job.Trigger(ctx, simba.WaitForRun()) })
		calMust(t, job.Trigger(t.Context()))
		leader.link.Fail()
		wantMessage(t, waiting.wait(), "cut off")
		calUntil(30 * time.Minute)
		wantEqual(t, "runs", len(j.all()), 2)
		j.wantHistory("10s!:completed 10s!:interrupted")
	})
}

func TestTriggersWaitUpToALimit(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Second)
		j.deploy(simba.FixedDelay(time.Hour))
		job := j.operated()
		for range 16 {
			calMust(t, job.Trigger(t.Context()))
		}
		wantMessage(t, job.Trigger(t.Context()), "16 triggers")
		calUntil(time.Minute)
		calMust(t, job.Trigger(t.Context(), simba.WaitForRun()))
		calUntil(time.Hour + 2*time.Second)
		wantEqual(t, "runs", len(j.all()), 19)
		wantEqual(t, "the schedule's own next run", j.all()[18].at.Sub(calEpoch), time.Hour+time.Second)
	})
}

func TestPauseAndResume(t *testing.T) {
	for name, schedule := range map[string]simba.Schedule{"calendar": simba.Every(time.Minute), "rate": simba.FixedRate(time.Minute).WithInitialDelay(time.Minute)} {
		t.Run(name, func(t *testing.T) {
			calTest(t, func(t *testing.T, j *calJob) {
				j.work = calTakes(30 * time.Second)
				leader, _ := j.deploy(schedule)
				leader.link.Mute(true)
				job := j.operated()
				calUntil(61 * time.Second)
				if took := timed(func() { calMust(t, job.Pause(t.Context(), simba.PauseReason("migration"))) }); took < time.Second || took > renew {
					t.Fatalf("a leader that gets no hints acknowledged after %v", took)
				}
				wantIs(t, job.Trigger(t.Context()), simba.ErrPaused)
				calUntil(200 * time.Second)
				calMust(t, job.Resume(t.Context()))
				calUntil(250 * time.Second)
				calMust(t, job.Pause(t.Context(), simba.PauseFor(time.Minute)))
				calUntil(370 * time.Second)
				j.wantStarts("1m0s 4m0s 6m0s")
				wantEqual(t, "misses", len(leader.eventsOf(simba.EventTicksMissed)), 0)
				wantEqual(t, "interruptions", len(leader.eventsOf(simba.EventTickInterrupted)), 0)
			})
		})
	}
}

func TestATickJustAfterAResumeRunsAlthoughTheLeaderHearsLate(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		calUntil(2 * time.Second)
		leader, _ := j.deploy(simba.Every(time.Minute).WithCatchUp(0))
		leader.link.Mute(true)
		job := j.operated()
		calMust(t, job.Pause(t.Context()))
		calUntil(119 * time.Second)
		calMust(t, job.Resume(t.Context()))
		calUntil(130 * time.Second)
		j.wantTicks("2m0s")
		j.wantStarts("2m2s")
	})
}

func TestAPauseOutlastsItsLeader(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		leader, _ := j.deploy(simba.Every(time.Minute))
		job := j.operated()
		leader.link.Fail()
		if took := timed(func() { calMust(t, job.Pause(t.Context())) }); took < lease {
			t.Fatalf("the pause returned after %v, while the term went on", took)
		}
		_, run := j.deploy(simba.Every(time.Minute))
		calUntil(90 * time.Second)
		wantIs(t, run.stop(), nil)
		calUntil(190 * time.Second)
		calMust(t, job.Resume(t.Context()))
		j.deploy(simba.Every(time.Minute))
		calUntil(250 * time.Second)
		j.wantHistory("4m0s:completed")
	})
}

func TestAPauseHoldsForOnce(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(30 * time.Second)
		n := newNode(t, j.store)
		once := func(ctx context.Context) error {
			_, err := n.Lock("job").Once(ctx, simba.Every(time.Minute), j.run)
			return err
		}
		running := start(t, once)
		job := j.operated()
		if took := timed(func() { calMust(t, job.Pause(t.Context())) }); took > time.Second {
			t.Fatalf("the pause waited %v for a run in progress", took)
		}
		wantIs(t, running.wait(), nil)
		calUntil(time.Minute)
		wantIs(t, once(t.Context()), simba.ErrPaused)
		calMust(t, job.Resume(t.Context()))
		wantIs(t, job.Trigger(t.Context()), simba.ErrNotObeyed)
		calUntil(2 * time.Minute)
		wantIs(t, once(t.Context()), nil)
		j.wantHistory("2m0s:completed 0s:completed")
	})
}

func TestAGroupIsOperatedAsOne(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		var runs []*running
		for range 2 {
			n := newNode(t, j.store)
			runs = append(runs, start(t, func(ctx context.Context) error {
				return n.Group("job", 3).Schedule(ctx, simba.Every(time.Minute), func(ctx context.Context, t *simba.Term, _ int) error { return j.run(ctx, t) })
			}))
		}
		job := j.operated()
		calUntil(10 * time.Second)
		calMust(t, job.Trigger(t.Context(), simba.WaitForRun()))
		calMust(t, job.Pause(t.Context()))
		calUntil(70 * time.Second)
		calMust(t, job.Resume(t.Context()))
		calUntil(130 * time.Second)
		j.wantHistory(strings.TrimSpace(strings.Repeat("2m0s:completed ", 3) + strings.Repeat("10s!:completed ", 3)))
		wantMessage(t, newNode(t, j.store).Job("job.1").Pause(t.Context()), `its group "job"`)

		wantIs(t, job.Forget(t.Context()), simba.ErrInUse)
		wantIs(t, errors.Join(runs[0].stop(), runs[1].stop(), job.Forget(t.Context())), nil)
		for _, slot := range []string{names.RunSlot, names.SummarySlot, names.HistorySlot, names.TriggerSlot} {
			listed, err := j.store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: slot, Controls: true})
			calMust(t, err)
			wantEqual(t, "what is left of "+slot, len(listed.States)+len(listed.Controls), 0)
		}
		wantIs(t, job.Forget(t.Context()), simba.ErrUnknownJob)
	})
}

func TestHistoryKeepsTheLastHundredRuns(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = func(ctx context.Context, term *simba.Term) error {
			tick, _ := simba.TickFrom(ctx)
			simba.KeepOutput(ctx, strings.Repeat("é", 5000)+"the end")
			time.Sleep(1500 * time.Millisecond)
			return fmt.Errorf("%v %s\nthe rest", tick.Time.Sub(calEpoch), strings.Repeat("é", 500))
		}
		_, run := j.deploy(simba.Every(time.Minute), onHost("a"))
		calUntil(90*time.Minute + 5*time.Second)
		wantIs(t, run.stop(), nil)
		calUntil(93*time.Minute + 5*time.Second)
		j.deploy(simba.Every(time.Minute), onHost("b"))
		calUntil(120*time.Minute + time.Second)
		runs, err := j.operated().History(t.Context())
		calMust(t, err)
		wantEqual(t, "runs", len(runs), 100)
		wantEqual(t, "the run in progress", fmt.Sprint(runs[0].Outcome, " ", runs[0].Host, runs[0].Started.Sub(calEpoch)), "running b2h0m0s")
		last := runs[1]
		wantEqual(t, "the last", fmt.Sprint(last.Outcome, " ", last.Duration, len(last.Error) <= 200, strings.HasPrefix(last.Error, "1h59m0s é"), len(last.Output)), "failed 1.5s true true 2047")
		missed := runs[28]
		wantEqual(t, "the miss", fmt.Sprint(missed.Outcome, " ", missed.Missed, missed.FirstMissed.Sub(calEpoch), missed.Tick.Time.Sub(calEpoch)), "missed 2 1h31m0s 1h32m0s")
		wantEqual(t, "the earlier leader", runs[29].Host, "a")
	})
}

func TestAFastScheduleWritesItsJournalSeldom(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n, run := j.deploy(simba.FixedDelay(10 * time.Millisecond))
		calUntil(10 * time.Second)
		wantIs(t, run.stop(), nil)
		if writes := n.link.Count("WriteState"); writes > 40 {
			t.Errorf("%d writes in ten seconds", writes)
		}
		runs := j.wantHistory(strings.TrimSpace(strings.Repeat("-:completed ", 100)))
		wantEqual(t, "the last run's start", runs[0].Started, j.all()[len(j.all())-1].at.UTC())
	})
}

func TestRequestsThatNobodyWouldHeedAreRefused(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n := newNode(t, j.store)
		holdAsOlderNode(t, j.store, "older")
		contend(t, n, "daemon")
		for name, want := range map[string]error{"typo": simba.ErrUnknownJob, "older": simba.ErrNotObeyed, "daemon": simba.ErrNotObeyed, "": simba.ErrInvalidName} {
			wantIs(t, n.Job(name).Pause(t.Context()), want)
			wantIs(t, n.Job(name).Trigger(t.Context()), want)
		}
		wantIs(t, newNode(t, withoutAbilities{j.store}).Job("job").Pause(t.Context()), errors.ErrUnsupported)
		listed, err := j.store.(backend.Lister).List(t.Context(), backend.ListRequest{Controls: true})
		calMust(t, err)
		wantEqual(t, "controls", len(listed.Controls), 0)
	})
}

func TestNoRunStartsUntilTheControlsCanBeRead(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n := newNode(t, j.store)
		n.link.On("ReadControls", func(func() error) error { return errStoreDown })
		start(t, func(ctx context.Context) error {
			return n.Election("job").Schedule(ctx, simba.FixedDelay(time.Hour), j.run)
		})
		calUntil(time.Minute)
		if acquires := n.link.Count("Acquire"); len(j.all()) > 0 || acquires > 250 {
			t.Fatalf("%d runs and %d acquires", len(j.all()), acquires)
		}
		n.link.Heal()
		within(t, time.Second, "a run", func() bool { return len(j.all()) == 1 })
	})
}

func TestSpentControlsAreRemoved(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n, _ := j.deploy(simba.Every(24*time.Hour), simba.WithLeaseDuration(time.Hour))
		calMust(t, n.Job("job").Trigger(t.Context(), simba.WaitForRun()))
		_, err := n.Drain(t.Context(), "gone")
		calMust(t, errors.Join(err, n.Undrain(t.Context(), "gone")))
		_, err = n.Drain(t.Context(), "kept")
		calMust(t, err)
		calUntil(27 * time.Hour)
		listed, err := j.store.(backend.Lister).List(t.Context(), backend.ListRequest{Controls: true})
		calMust(t, err)
		wantEqual(t, "controls", len(listed.Controls), 1)
	})
}
