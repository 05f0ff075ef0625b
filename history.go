package simba

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/journal"
)

// RunOutcome is how a run stands in a job's history.
type RunOutcome string

// The outcomes in a history.
const (
	RunInProgress = RunOutcome(calendar.Running)
	RunCompleted  = RunOutcome(calendar.Completed)
	RunFailed     = RunOutcome(calendar.Failed)
	// RunInterrupted was cut off by a drain or a crash, and may have done some or all of its job.
	RunInterrupted = RunOutcome(calendar.Interrupted)
	// RunMissed stands for ticks, or a trigger, that never started.
	RunMissed = RunOutcome(calendar.NotRun)
)

// Run is one entry of a job's history.
type Run struct {
	// Name is the job's or, in a group, the partition's.
	Name string
	// Tick is zero for a fixed delay or rate, unless the run was triggered. A miss has no attempt.
	Tick Tick
	Host string
	// Started and Duration are zero where they are not known, as after a crash.
	Started  time.Time
	Duration time.Duration
	Outcome  RunOutcome
	// Error is the first line of the error's text, up to 200 bytes.
	Error string
	// Output is what the work gave to [KeepOutput].
	Output string
	// Missed counts the ticks from FirstMissed to Tick, for [RunMissed].
	Missed      int
	FirstMissed time.Time
}

// History gives the job's last 100 runs, newest first, one in progress included. For work that is
// kept running it gives the failures. A leader stores them in the background, so those of the last second may be missing.
func (j *Job) History(ctx context.Context) ([]Run, error) {
	f, err := j.find(ctx)
	if err != nil {
		return nil, err
	}
	// A run in progress was cut off if its term holds the name neither before nor after it is read.
	holders, err := f.holders(ctx)
	if err != nil {
		return nil, err
	}
	records, recordsErr := f.readSlot(ctx, names.RunSlot)
	summaries, summariesErr := f.readSlot(ctx, names.SummarySlot)
	histories, err := f.readSlot(ctx, names.HistorySlot)
	if err := cmp.Or(recordsErr, summariesErr, err); err != nil {
		return nil, err
	}
	later, err := f.holders(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]journal.History{}
	for i, lease := range f.leases {
		history, err := journal.DecodeHistory(histories[i].Value)
		if err != nil {
			return nil, named(lease, err)
		}
		goesOn := func(state backend.State) bool {
			return holders[names.Stored(lease)].Token == state.Stamp.Token || later[names.Stored(lease)].Token == state.Stamp.Token
		}
		record, _ := calendar.Decode(records[i].Value)
		if record.Outcome == calendar.Running && !goesOn(records[i]) {
			record.Outcome = calendar.Interrupted
		}
		summary, _ := journal.DecodeSummary(summaries[i].Value)
		byName[lease] = history.WithLatest(record, summary, goesOn(summaries[i]))
	}
	runs := []Run{}
	for _, run := range journal.Newest(byName) {
		runs = append(runs, runOf(run))
	}
	return runs, nil
}

func runOf(r journal.Run) Run {
	return Run{
		Name: r.Name, Tick: Tick{Time: r.Tick, Attempt: r.Attempt, Triggered: r.Trigger != 0}, Host: r.Host,
		Started: r.Started, Duration: time.Duration(r.DurationMillis) * time.Millisecond, Outcome: RunOutcome(r.Outcome),
		Error: r.Error, Output: r.Output, Missed: r.Missed, FirstMissed: r.FirstMissed,
	}
}

type outputKey struct{}

// KeepOutput stores the last 2 KiB of a text with the run that ctx belongs to, in place of any given
// before. Whoever can read the store can read it. Outside a job's run it does nothing.
func KeepOutput(ctx context.Context, text string) {
	if kept, ok := ctx.Value(outputKey{}).(*atomic.Pointer[string]); ok {
		kept.Store(new(journal.Tail(text)))
	}
}

func (t *Term) newRun(tick time.Time, attempt int, trigger int64) journal.Run {
	return journal.Run{
		Tick: tick, Attempt: attempt, Trigger: trigger, Host: t.client.settings.timing.Host, Started: journal.Stamp(time.Now()), Outcome: calendar.Running,
	}
}

var recordedOutcomes = map[Outcome]calendar.Outcome{
	OutcomeCompleted: calendar.Completed, OutcomeFailed: calendar.Failed, OutcomeCancelled: calendar.Interrupted,
}

// performRun is perform for a run that the history is to have.
func (t *Term) performRun(ctx context.Context, timeout time.Duration, work Work, run *journal.Run) error {
	var output atomic.Pointer[string]
	began := time.Now()
	outcome, err := t.perform(context.WithValue(ctx, outputKey{}, &output), timeout, work)
	took := time.Since(began)
	run.Outcome, run.DurationMillis, run.Error = recordedOutcomes[outcome], took.Milliseconds(), journal.Shorten(err)
	switch {
	case outcome == OutcomeCancelled:
		run.Error = journal.Shorten(context.Cause(ctx))
	case outcome == OutcomeFailed && timeout > 0 && took >= timeout:
		run.Error = journal.Shorten(timedOut(timeout, err))
	}
	if text := output.Load(); text != nil {
		run.Output = *text
	}
	return err
}
