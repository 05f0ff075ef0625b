package calendar

import (
	"fmt"
	"time"
)

// maxQuietLead is how far a node's clock may be ahead of the store's without a warning.
const maxQuietLead = 5 * time.Second

// clocks compares the node's wall clock with the store's. A tick is due only when both
// say so. Then no future tick is used up, and a recovery's time on the store's clock
// bounds the ticks that can have run before it.
type clocks struct {
	asked Now       // when the latest read was sent
	store time.Time // what that read gave, or zero if the store cannot tell
	lead  time.Duration

	behindRecord bool
}

func (t *Turn) compareClocks(store time.Time) {
	c, lead := &t.clocks, time.Duration(0)
	if !store.IsZero() {
		// The store read its clock after it was asked, so a slow call is not taken for a lead.
		lead = max(c.asked.Wall.Sub(store), 0)
	}
	if lead > maxQuietLead && c.lead <= maxQuietLead {
		t.warnf("this node's clock is %v ahead of the store's, so ticks follow the store's", lead.Round(time.Second))
	}
	c.store, c.lead = store, lead
}

// at is the best guess at the earlier of the two clocks, at a reading of the monotonic
// one. It ignores a step of the node's clock until the next read has checked that.
func (c clocks) at(reading time.Duration) time.Time {
	return c.asked.Wall.Add(reading - c.asked.Clock - c.lead)
}

// until is how long to sleep for a time.
func (c clocks) until(now Now, wake time.Time) time.Duration { return wake.Sub(now.Wall) + c.lead }

// surelyPast is a time that both clocks have reached.
func (c clocks) surelyPast(now Now) time.Time {
	if guess := c.at(now.Clock); c.store.IsZero() || guess.Before(c.store) {
		return guess
	}
	return c.store
}

// warnIfBehind explains a job that stands still after a clock has stepped back.
func (t *Turn) warnIfBehind(by time.Duration) {
	behind := by > time.Minute
	if behind && !t.clocks.behindRecord {
		t.warnf("the clock is %v behind the run record, so no tick runs until it has caught up", by.Round(time.Second))
	}
	t.clocks.behindRecord = behind
}

func (t *Turn) warnf(format string, args ...any) {
	t.report(Report{Kind: Warning, Err: fmt.Errorf(format, args...)})
}
