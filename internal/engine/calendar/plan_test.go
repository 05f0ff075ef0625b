package calendar

import (
	"math/rand/v2"
	"testing"
	"time"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestEveryIsAlignedToTheUnixEpoch(t *testing.T) {
	for after, want := range map[int64]int64{-7001: -7000, -1: 0, 0: 7000, 6999: 7000, 7000: 14000} {
		if got := Every(7 * time.Second).Next(time.UnixMilli(after)).UnixMilli(); got != want {
			t.Errorf("after %d ms: got %d, want %d", after, got, want)
		}
	}
}

func TestALongOutageIsCountedUpToALimit(t *testing.T) {
	plan, now := Plan{Calendar: Every(time.Millisecond), Attempts: 1}, epoch.AddDate(10, 0, 0)
	step := plan.Decide(Record{Settled: epoch}, Moment{Since: now, Now: now}, "")
	want := Missed{epoch.Add(time.Millisecond), now.Add(-time.Millisecond), maxCounted}
	if !step.Run || step.Record.Tick != now || step.Missed != want {
		t.Fatalf("got %+v", step)
	}
}

func TestAStepOfTheClockGivesNoBurstAndNoRepeat(t *testing.T) {
	plan := Plan{Calendar: Every(time.Minute), CatchUp: time.Hour, Attempts: 1}
	for stepBy, want := range map[time.Duration]int{time.Hour: 80, -time.Hour: 20} {
		record, runs := Record{Settled: epoch}, 0
		for elapsed := time.Second; elapsed <= 80*time.Minute; elapsed += time.Second {
			now := epoch.Add(elapsed)
			if elapsed >= 10*time.Minute {
				now = now.Add(stepBy)
			}
			step := plan.Decide(record, Moment{Since: epoch, Now: now}, "")
			if record = step.Record; step.Run {
				record = plan.End(record, Completed, now, 0)
				runs++
			}
		}
		if runs != want {
			t.Errorf("a step of %v: %d runs in 80 minutes, want %d", stepBy, runs, want)
		}
	}
}

// Leaders come and go, runs end in every way, and the clock steps.
func TestEveryTickRunsInOrderOrIsReportedMissed(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
		plan := Plan{Calendar: Every(time.Minute), CatchUp: upTo(time.Minute), Attempts: 1 + random.IntN(3)}
		record, now, since, accounted := Record{Settled: epoch}, epoch, epoch, epoch
		account := func(ticks Missed) {
			if ticks.Count == 0 {
				return
			}
			if ticks.First != accounted.Add(time.Minute) || ticks.Last != accounted.Add(time.Duration(ticks.Count)*time.Minute) {
				t.Fatalf("seed %d: %+v does not follow %v", seed, ticks, accounted)
			}
			accounted = ticks.Last
		}
		for range 200 {
			if now = now.Add(upTo(30 * time.Second)); random.IntN(20) == 0 {
				now = now.Add(upTo(20*time.Minute) - 10*time.Minute)
				since = now
			}
			before := record
			step := plan.Decide(before, Moment{Since: since, Now: now}, "host")
			account(step.Missed)
			if record = step.Record; step.Changed {
				record = stored(t, record)
			}
			switch {
			case !step.Run:
				if !step.Wake.After(now) {
					t.Fatalf("seed %d: at %v the leader would spin: %+v", seed, now, step)
				}
				continue
			case record.Attempt == 1 && !record.Tick.After(now):
				account(Missed{record.Tick, record.Tick, 1})
			case record.Tick != before.Tick || record.Attempt != before.Attempt+1 || record.Attempt > plan.Attempts || before.Outcome == Completed:
				t.Fatalf("seed %d: %+v runs after %+v", seed, record, before)
			}
			if outcome := []Outcome{Running, Completed, Failed, Interrupted}[random.IntN(4)]; outcome != Running {
				took := upTo(90 * time.Second)
				ended, missed := plan.SkipOverrun(plan.End(record, outcome, now.Add(took), took), now, took)
				account(missed)
				record, now = stored(t, ended), now.Add(took)
			}
		}
		if accounted != record.Settled {
			t.Fatalf("seed %d: settled to %v, but accounted for to %v", seed, record.Settled, accounted)
		}
	}
}
