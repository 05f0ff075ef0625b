package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
)

// memory is the latest record that the store accepted from this node, with what the
// node has done since.
type memory struct {
	record      Record
	stamp       backend.Stamp // zero if there is none
	writtenAt   time.Duration
	recoveredAt time.Time // of the recovery that the writing term followed
	// aloneUntil is set once that term has ended. Up to then the record is complete,
	// since no other node can have run anything.
	aloneUntil time.Duration
}

// TermEnded tells the job, before its next turn, until when a term that it had was
// the name's latest.
func (j *Job) TermEnded(token int64, aloneUntil time.Duration) {
	if token == j.stamp.Token {
		j.aloneUntil = aloneUntil
	}
}

var errWriteLost = errors.New("the store has lost this node's latest write of the run record")

func (m memory) writeLost() Report {
	return Report{Kind: WriteLost, WrittenAt: m.writtenAt, Err: errWriteLost}
}

// takeUp is a leader's first step. If the store has lost writes, the record may lack
// ticks that ran. Those count as interrupted, unless this node knows better.
func (t *Turn) takeUp(now Now, stored Record) Action {
	job, record, lostBy := t.job, stored, t.recovery.At
	if job.record.isLaterThan(stored) {
		record = job.record
	}
	// Either the read lags, or the store has lost a write and has not noticed. The
	// write that follows tells which, because it succeeds only if the read was right.
	unexplained := t.replaces.Compare(job.stamp) < 0 && job.recoveredAt.Equal(lostBy)
	if unexplained {
		lostBy = cmp.Or(t.clocks.store, now.Wall)
	}
	if !lostBy.IsZero() && !t.wasAloneAt(now, lostBy) {
		record = t.withDoubt(now, record, lostBy)
	}
	action := t.decide(now, record)
	if unexplained {
		t.pending.provesLoss, t.pending.reports, action.Reports = true, action.Reports, nil
	}
	return action
}

// isLaterThan goes by content, since tokens can fall where they are not the time.
func (r Record) isLaterThan(other Record) bool {
	order := cmp.Or(r.Settled.Compare(other.Settled), r.Tick.Compare(other.Tick), cmp.Compare(r.Attempt, other.Attempt))
	return order > 0 || order == 0 && other.Outcome == Running && (r.Outcome == Completed || r.Outcome == Failed)
}

// wasAloneAt says whether this node's memory is complete up to a time of the store's clock.
func (t *Turn) wasAloneAt(now Now, at time.Time) bool {
	if t.job.aloneUntil == 0 || t.clocks.store.IsZero() {
		return false
	}
	leastAge := time.Duration(float64(t.clocks.store.Sub(at)) * (1 - t.job.Drift))
	return now.Clock-leastAge <= t.job.aloneUntil
}

// withDoubt gives the record that leaves out nothing which may have run by lostBy.
func (t *Turn) withDoubt(now Now, record Record, lostBy time.Time) Record {
	plan, wall := t.job.Plan, t.clocks.surelyPast(now)
	t.inDoubtUntil = lostBy
	if record.Settled.IsZero() {
		record.Settled = t.settledWithoutRecord(now, lostBy).UTC().Truncate(time.Millisecond)
	}
	t.reportCutOff(record, nil)
	record, missed := plan.assumeRun(record.cutOff(wall), lostBy, wall)
	t.reportMissed(missed)
	t.reportCutOff(record, t.doubt("it"))
	return record.cutOff(wall)
}

// settledWithoutRecord tells a record that was lost from a first deployment, by how
// soon after the loss this node began to stand for the job.
func (t *Turn) settledWithoutRecord(now Now, lostBy time.Time) time.Time {
	plan, wall := t.job.Plan, t.clocks.surelyPast(now)
	soon, mayBeFirstUse := max(plan.CatchUp, t.job.Lease), t.recovery.Cause.MayBeFirstUse()
	if mayBeFirstUse {
		soon = t.job.Lease
	}
	if t.clocks.at(t.job.Started).Sub(lostBy) > soon {
		if !mayBeFirstUse {
			t.warnf("there is no run record, and the store may have lost writes up to %s; unless this job is new, it may have missed ticks",
				lostBy.UTC().Format(time.RFC3339))
		}
		return later(wall, lostBy)
	}
	last := LatestBy(plan.Calendar, lostBy)
	if last.IsZero() || mayBeFirstUse && wall.Sub(last) > plan.CatchUp {
		return lostBy
	}
	return last.Add(-time.Millisecond)
}

// assumeRun claims the latest attempt that was due by lostBy and that the record does
// not show, unless it is too late to matter, and gives the ticks that it passes over.
func (p Plan) assumeRun(r Record, lostBy, now time.Time) (Record, Missed) {
	const unknownHost = ""
	last := Latest(p.Calendar, r.Settled, lostBy)
	if last.IsZero() {
		if retryAt, retry := p.retry(r, lostBy); retry && due(retryAt, lostBy) {
			r = begin(r, r.Tick, r.Attempt+1, unknownHost)
		}
		return r, Missed{}
	}
	if now.Sub(last) > max(p.CatchUp, onTime) {
		missed := between(p.Calendar, r.Settled, last)
		r.Settled = last
		return r, missed
	}
	return p.Claim(r, last, unknownHost)
}

func (t *Turn) doubt(subject string) error {
	return fmt.Errorf("the store may have lost writes up to %s, so %s %w", t.inDoubtUntil.UTC().Format(time.RFC3339), subject, ErrInDoubt)
}
