package calendar

import (
	"cmp"
	"errors"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

const (
	firstReadRetry, maxReadRetry   = 100 * time.Millisecond, 30 * time.Second
	firstWriteRetry, maxWriteRetry = 10 * time.Millisecond, time.Second
	// writeGrace is how long a write is tried after the work was told to return. A vital one has a lease.
	writeGrace = time.Second
	// forever is how long a job sleeps whose calendar has no further tick.
	forever = 100 * 365 * 24 * time.Hour
)

// Job is one name's schedule on one node. It outlasts the node's terms, and remembers
// what they wrote.
type Job struct {
	// Plan has no calendar if the job has a Pace.
	Plan       Plan
	Pace       Pace
	Name, Host string
	// Partitions is the count of the job's group, or 0.
	Partitions int
	// Limited says that each run must be admitted first.
	Limited bool
	// Started is when the node began to stand for the job, on [Now.Clock].
	Started time.Duration
	// Lease and Drift are the client's.
	Lease time.Duration
	Drift float64

	memory
	// handled is the latest trigger that is known to have been claimed or given up.
	handled int64
}

// Turn is a job under one term. Its driver calls [Turn.Start], carries out the action
// that it gets, and answers with the method that the action's kind names.
//
// Every write is a compare-and-set, and a turn begins with one even if it has nothing
// to change. From then on it is the only writer, and goes by what it wrote rather
// than by what it reads. So a read that lags, as on a replica, starts nothing twice.
type Turn struct {
	job      *Job
	token    int64
	recovery backend.Recovery // the store's latest before the term
	onlyTick time.Time        // set for a caller that wants one tick

	began   time.Duration
	clocks  clocks
	reports []Report
	// inDoubtUntil is zero unless ticks up to then may have run without a trace.
	inDoubtUntil time.Time

	replaces  backend.Stamp // what the next write expects to find
	seq       int64
	confirmed bool // the store has accepted a write of this turn
	pending   pendingWrite
	readRetry time.Duration

	unclaimed Record // the record before the latest claim
	runBegan  time.Duration
	runDue    time.Duration // of a pace

	reading   string // the slot
	triggers  triggers
	admitted  bool
	heldSince time.Time // see [Moment.HeldSince]
}

type pendingWrite struct {
	slot    string // empty for the run record
	record  Record
	request backend.WriteStateRequest
	then    func(Now) Action
	retry   time.Duration
	vital   bool // see [Action.Vital]
	// giveUpAt is zero until the work is told to return.
	giveUpAt time.Duration
	// provesLoss says that the write succeeds only if the store has lost an earlier one.
	// Its reports are held back until then.
	provesLoss bool
	reports    []Report
}

// Follow is the turn of a leader. The recovery may be nil.
func (j *Job) Follow(token int64, recovery *backend.Recovery) *Turn {
	t := &Turn{job: j, token: token}
	if recovery != nil {
		t.recovery = *recovery
	}
	return t
}

// Start gives the first action.
func (t *Turn) Start(now Now) Action {
	t.began, t.runDue = now.Clock, now.Clock+t.job.Pace.InitialDelay+t.job.Plan.Offset
	return t.resume(now)
}

// Woke follows [Sleep].
func (t *Turn) Woke(now Now) Action { return t.resume(now) }

// Admitted follows [Admit].
func (t *Turn) Admitted(now Now) Action {
	t.admitted = true
	return t.resume(now)
}

// resume goes back to the schedule.
func (t *Turn) resume(now Now) Action {
	if t.job.Plan.Calendar == nil {
		return t.keepPace(now)
	}
	return t.read(now)
}

// holdSchedule is called before something that may keep a tick waiting.
func (t *Turn) holdSchedule(now Now) {
	if t.heldSince.IsZero() && t.job.Plan.Calendar != nil {
		t.heldSince = t.clocks.surelyPast(now)
	}
}

func (t *Turn) act(action Action) Action {
	t.reading = action.Slot
	action.Reports, t.reports = t.reports, nil
	return action
}

func (t *Turn) report(report Report) { t.reports = append(t.reports, report) }

func (t *Turn) end(err error) Action { return t.act(Action{Kind: Return, Err: err}) }

func (t *Turn) sleep(delay time.Duration) Action {
	t.admitted = false
	return t.act(Action{Kind: Sleep, Delay: max(delay, time.Millisecond)})
}

func (t *Turn) read(now Now) Action {
	if now.Stopping || !now.Valid {
		return t.end(ErrStopped)
	}
	t.clocks.asked = now
	return t.act(Action{Kind: Read, Slot: names.RunSlot})
}

// fail ends the turn of a caller that wants one tick. A leader tries again later.
func (t *Turn) fail(kind ReportKind, err error) Action {
	if t.isOnce() || errors.Is(err, errors.ErrUnsupported) {
		return t.end(err)
	}
	t.report(Report{Kind: kind, Err: err})
	return t.readLater()
}

func (t *Turn) readLater() Action {
	t.readRetry = min(max(2*t.readRetry, firstReadRetry), maxReadRetry)
	return t.sleep(t.readRetry)
}

// Read follows [Read].
func (t *Turn) Read(now Now, res backend.ReadStateResult, err error) Action {
	switch {
	case t.reading == names.TriggerSlot:
		return t.triggersRead(now, res, err)
	case !now.Valid || now.Stopping && (err == nil || !t.isOnce()):
		return t.end(ErrStopped)
	case err != nil:
		return t.fail(StoreFailed, err)
	}
	t.compareClocks(res.StoreTime)
	var record Record
	switch stored := res.State.Stamp; {
	case stored.Token > t.token:
		// Either a successor wrote it, or no term can replace it. The refusal of a write says which.
		t.replaces = stored
		return t.sendNew(now, pendingWrite{then: t.read}, res.State.Value)
	case t.confirmed && stored.Compare(t.replaces) < 0:
		record = t.job.record
	case res.Found:
		if record, err = Decode(res.State.Value); err != nil {
			return t.fail(RecordUnusable, err)
		}
		t.replaces = stored
	default:
		t.replaces = backend.Stamp{}
	}
	if !t.confirmed && record.Attempt > 0 && record.Outcome != Running && !t.isOnce() {
		t.report(Report{Kind: RunFound, Record: record})
	}
	switch {
	case t.isOnce():
		return t.decideOnce(now, record)
	case t.confirmed:
		t.readRetry = 0
		return t.decide(now, record)
	}
	return t.takeUp(now, record)
}

// decide takes the leader's next step. Its reports come before its write: a crash
// between the two repeats a report instead of losing it.
func (t *Turn) decide(now Now, record Record) Action {
	due := t.clocks.surelyPast(now)
	t.warnIfBehind(record.Settled.Sub(due))
	reported := len(t.reports)
	moment := Moment{Now: due, Since: t.clocks.at(t.began), HeldSince: t.heldSince, Paused: now.Orders.Paused(), PausedUntil: pausedUntil(now.Orders, due)}
	step := t.job.Plan.Decide(t.switchFrom(record, due), moment, t.job.Host)
	if step.Run && t.job.Limited && !t.admitted {
		t.holdSchedule(now)
		t.reports = t.reports[:reported] // The next decision makes them again.
		admit := func(Now) Action { return t.act(Action{Kind: Admit}) }
		if !t.confirmed {
			t.reportCutOff(record, nil)
			return t.write(now, record.cutOff(due), admit)
		}
		return admit(now)
	}
	t.reportCutOff(record, nil)
	t.reportMissed(step.Missed)
	if step.Run {
		t.heldSince = time.Time{}
		return t.claim(now, record, step.Record)
	}
	wait := func(now Now) Action {
		if step.Wake.IsZero() {
			return t.idle(now, untilResumed(now.Orders, forever))
		}
		delay := max(t.clocks.until(now, step.Wake), time.Millisecond)
		if moment.Paused {
			return t.idle(now, untilResumed(now.Orders, delay))
		}
		t.report(Report{Kind: TickScheduled, Tick: step.Record.NextTick, LastSuccess: step.Record.LastSuccess, At: now.Wall.Add(delay)})
		return t.idle(now, delay)
	}
	if step.Record != record || !t.confirmed {
		return t.write(now, step.Record, wait)
	}
	return wait(now)
}

// pausedUntil gives [Moment.PausedUntil]. A pause may have ended since the orders were read, and a
// tick after that is owed its run.
func pausedUntil(orders control.Orders, now time.Time) (until time.Time) {
	if orders.Paused() {
		until = orders.ReadAt
	} else if orders.Pause != nil {
		until = orders.Pause.Until
	}
	if until.After(now) {
		return now
	}
	return until
}

// untilResumed shortens a wait to the end of a pause that ends by itself.
func untilResumed(orders control.Orders, delay time.Duration) time.Duration {
	if p := orders.Pause; p.Holds(orders.Now) && !p.Until.IsZero() {
		return min(delay, p.Until.Sub(orders.Now))
	}
	return delay
}

func (t *Turn) reportCutOff(record Record, err error) {
	if record.Outcome == Running {
		t.report(Report{Kind: TickInterrupted, Tick: record.Tick, Attempt: record.Attempt, Record: record, Err: err})
	}
}

func (t *Turn) reportMissed(missed Missed) {
	if missed.Count == 0 {
		return
	}
	report := Report{Kind: TicksMissed, Tick: missed.Last, Missed: missed}
	if !missed.First.After(t.inDoubtUntil) {
		report.Err = t.doubt("those up to then")
	}
	t.report(report)
}

func (t *Turn) claim(now Now, unclaimed, claim Record) Action {
	t.unclaimed = unclaimed
	// A leader that is stopped must hear whether its claim landed, to give it back.
	return t.writeRecord(now, pendingWrite{record: claim, then: t.claimed, vital: !t.isOnce()})
}

func (t *Turn) claimed(now Now) Action {
	claim := t.job.record
	switch {
	case !now.Valid:
		t.job.record = t.unclaimed // should the store lose the claim, the tick is still to run
		return t.end(ErrStopped)
	case now.Orders.Paused() && t.isOnce():
		return t.skipOnce(now, t.unclaimed)
	case now.Orders.Paused(), now.Stopping && !t.isOnce():
		// Nothing has started, so the successor may have the tick. A caller that wants
		// one tick never gives it back, since other callers leave once they see a claim.
		return t.writeVital(now, t.unclaimed, t.read)
	}
	t.runBegan, t.admitted = now.Clock, false
	return t.act(Action{Kind: Run, Tick: claim.Tick, Attempt: claim.Attempt})
}

// Ran follows [Run]. The failure is the short text of the run's error, if any.
func (t *Turn) Ran(now Now, outcome Outcome, failure string) Action {
	switch {
	case t.triggers.running.ID != 0:
		return t.triggerRan(now, outcome, failure)
	case t.job.Plan.Calendar == nil:
		t.planNextRun(now)
		return t.keepPace(now)
	}
	plan, claim, took := t.job.Plan, t.job.record, now.Clock-t.runBegan
	ended := plan.End(claim, outcome, t.clocks.at(now.Clock), took)
	if outcome != Interrupted {
		t.job.record = ended // this node knows, whether or not the store gets to
	}
	if !now.Valid {
		return t.end(ErrStopped) // a successor finds the run interrupted, and the ticks since due
	}
	if outcome == Interrupted {
		t.reportCutOff(claim, nil)
	}
	if t.isOnce() {
		// Callers for a later tick wait for the lock, so an overrun skips nothing.
		return t.writeVital(now, ended, func(Now) Action { return t.end(nil) })
	}
	ended, missed := plan.SkipOverrun(ended, t.clocks.at(t.runBegan), took)
	t.reportMissed(missed)
	return t.writeVital(now, ended, t.read)
}

func (t *Turn) write(now Now, record Record, then func(Now) Action) Action {
	return t.writeRecord(now, pendingWrite{record: record, then: then})
}

func (t *Turn) writeVital(now Now, record Record, then func(Now) Action) Action {
	return t.writeRecord(now, pendingWrite{record: record, then: then, vital: true})
}

func (t *Turn) writeRecord(now Now, write pendingWrite) Action {
	value, err := write.record.Encode()
	if err != nil {
		return t.fail(RecordUnusable, err)
	}
	return t.sendNew(now, write, value)
}

func (t *Turn) sendNew(now Now, write pendingWrite, value []byte) Action {
	t.seq++
	state := backend.State{Stamp: backend.Stamp{Token: t.token, Seq: t.seq}, Value: value}
	write.request = backend.WriteStateRequest{Name: names.Stored(t.job.Name), Slot: cmp.Or(write.slot, names.RunSlot), State: state}
	t.pending = write
	return t.send(now)
}

// send repeats a write with its stamp, so that the store accepts it again if only
// the reply was lost.
func (t *Turn) send(now Now) Action {
	p, grace := &t.pending, writeGrace
	if p.vital {
		grace = max(grace, t.job.Lease)
	}
	if now.Stopping && p.giveUpAt == 0 {
		p.giveUpAt = now.Clock + grace
	}
	if now.Stopping {
		grace = p.giveUpAt - now.Clock
	}
	if p.request.Replaces = new(t.replaces); p.slot == names.TriggerSlot {
		p.request.Replaces = new(t.triggers.stamp)
	}
	return t.act(Action{Kind: Write, Write: p.request, Delay: p.retry, Grace: grace, Vital: p.vital})
}

// Wrote follows [Write].
func (t *Turn) Wrote(now Now, err error) Action {
	p := &t.pending
	conflict, isConflict := errors.AsType[*backend.StampConflictError](err)
	switch {
	case p.slot == names.TriggerSlot && err == nil:
		return p.then(now)
	case p.slot == names.TriggerSlot && isConflict:
		return t.triggersConflict(now, conflict.Stored)
	case err == nil:
		if p.provesLoss {
			t.reports = p.reports
			t.report(t.job.writeLost())
		}
		t.confirmed, t.replaces = true, p.request.State.Stamp
		t.job.memory = memory{record: p.record, stamp: t.replaces, writtenAt: now.Clock, recoveredAt: t.recovery.At}
		return p.then(now)
	case isConflict && conflict.Stored.Token > t.token:
		return t.fail(RecordUnusable, StampAhead("run record", conflict.Stored, t.token))
	case isConflict && !t.confirmed:
		t.report(Report{Kind: Warning, Err: errStaleRead})
		return t.readLater()
	case isConflict:
		// Nobody else has written since, so the store has gone back. What we have is newer.
		t.replaces = conflict.Stored
		t.report(t.job.writeLost())
	case !now.Valid || errors.Is(err, errors.ErrUnsupported) || p.giveUpAt != 0 && now.Clock >= p.giveUpAt:
		t.reports = p.reports // the write may have landed
		if t.isOnce() && p.record.Outcome != Running {
			t.report(Report{Kind: StoreFailed, Err: err})
		}
		return t.end(err)
	default:
		t.report(Report{Kind: StoreFailed, Err: err})
	}
	p.retry = min(max(2*p.retry, firstWriteRetry), maxWriteRetry)
	return t.send(now)
}

var errStaleRead = errors.New("the record that was read is not the latest, so it is read again; a proxy may be sending reads to a replica")
