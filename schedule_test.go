package simba_test

import (
	"context"
	"testing"
	"time"

	"github.com/simba-go/simba"
)

func TestFixedSchedules(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		schedule simba.Schedule
		work     simba.Work
		starts   string
	}{
		"a delay counts from the end":  {simba.FixedDelay(10 * s), calTakes(3 * s), "0s 13s 26s"},
		"a rate counts from the start": {simba.FixedRate(10 * s), calTakes(3 * s), "0s 10s 20s 30s"},
		"a rate skips an overrun":      {simba.FixedRate(10 * s), calTakes(23 * s), "0s 30s"},
		"a run that fills its period":  {simba.FixedRate(10 * s), calTakes(10 * s), "0s 10s 20s 30s"},
		"an initial delay":             {simba.FixedRate(10 * s).WithInitialDelay(7 * s), nil, "7s 17s 27s"},
		"failures":                     {simba.FixedDelay(15 * s), calFails, "0s 15s 30s"},
		"panics":                       {simba.FixedDelay(15 * s), func(context.Context, *simba.Term) error { panic("broken") }, "0s 15s 30s"},
	} {
		t.Run(name, func(t *testing.T) {
			calTest(t, func(t *testing.T, j *calJob) {
				j.work = c.work
				n, _ := j.deploy(c.schedule)
				// No run waits for the journal.
				n.link.On("WriteState", func(land func() error) error { time.Sleep(4 * s); return land() })
				calUntil(35 * s)
				j.wantStarts(c.starts)
				wantEqual(t, "tick", j.all()[0].Tick, simba.Tick{})
			})
		})
	}
}

func TestFixedScheduleBeginsAnewWithEachTerm(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		_, first := j.deploy(simba.FixedRate(time.Hour))
		calUntil(time.Minute)
		calMust(t, first.stop())
		j.deploy(simba.FixedRate(time.Hour))
		j.wantStarts("0s 1m0s")
	})
}

func TestTimeoutCancelsAHungRunOnEveryKindOfSchedule(t *testing.T) {
	for _, schedule := range []simba.Schedule{simba.FixedDelay(time.Minute), simba.FixedRate(time.Minute), simba.Every(time.Minute), calCron(t, "* * * * *")} {
		calTest(t, func(t *testing.T, j *calJob) {
			j.work = calTakes(time.Hour)
			n, _ := j.deploy(schedule.WithTimeout(5 * time.Second))
			calUntil(130 * time.Second)
			ends := n.eventsOf(simba.EventWorkCompleted)
			wantEqual(t, "the schedule went on", len(ends) >= 2, true)
			for _, e := range ends {
				wantEqual(t, "outcome", e.Outcome, simba.OutcomeFailed)
				wantEqual(t, "duration", e.Duration, 5*time.Second)
				wantIs(t, e.Err, context.DeadlineExceeded)
			}
		})
	}
}

type calNever struct{}

func (calNever) Next(time.Time) time.Time { return time.Time{} }
func (calNever) String() string           { return "never" }

func TestBadSchedulesAreRefused(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n, every, delay := newNode(t, j.store), simba.Every(time.Second), simba.FixedDelay(time.Second)
		for want, schedule := range map[string]simba.Schedule{
			"empty":             {},
			"fixed delay 0s":    simba.FixedDelay(0),
			"fixed rate -1ns":   simba.FixedRate(-1),
			"every 0s":          simba.Every(0),
			"milliseconds":      simba.Every(time.Microsecond),
			"calendar is nil":   simba.OnCalendar(nil),
			"no further tick":   simba.OnCalendar(calNever{}),
			"timeout -1ns":      delay.WithTimeout(-1),
			"initial delay -1":  delay.WithInitialDelay(-1),
			"an initial delay":  every.WithInitialDelay(1),
			"catch-up -1ns":     every.WithCatchUp(-1),
			"catch-up goes":     delay.WithCatchUp(1),
			"attempts 0":        every.WithAttempts(0),
			"attempts go with ": delay.WithAttempts(2),
		} {
			wantMessage(t, n.Election("job").Schedule(t.Context(), schedule, j.run), want)
			_, err := n.Lock("job").Once(t.Context(), schedule, j.run)
			wantMessage(t, err, want)
			wantEqual(t, "next tick", schedule.Next(time.Now()).IsZero(), true)
		}
		_, err := n.Lock("job").Once(t.Context(), delay, j.run)
		wantMessage(t, err, "has no ticks")
		wantMessage(t, n.Group("job", 2).Schedule(t.Context(), every, nil), "nil")
		j.wantTicks("")
	})
}
