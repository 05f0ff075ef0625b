package control

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

// Pause keeps a job's runs from starting.
type Pause struct {
	// ID differs for each request, so that a holder acknowledges each.
	ID    int64     `json:"id"`
	Since time.Time `json:"since"`
	// Until is zero while the pause has no end.
	Until time.Time `json:"until,omitzero"`
	// Resumed says that it is over, whatever a clock shows.
	Resumed bool   `json:"resumed,omitzero"`
	Reason  string `json:"reason,omitzero"`
	// HeardBy has a short digest of each session that has acknowledged it.
	HeardBy []string `json:"heardBy,omitempty"`
}

// Holds says whether the job is paused at a time of the store's clock. A nil pause never does.
func (p *Pause) Holds(now time.Time) bool {
	return p != nil && !p.Resumed && (p.Until.IsZero() || now.Before(p.Until))
}

// WasHeardBy says whether a session has acknowledged the pause.
func (p *Pause) WasHeardBy(session string) bool { return slices.Contains(p.HeardBy, digestOf(session)) }

// Acknowledged gives a copy that a session has heard.
func (p *Pause) Acknowledged(session string) *Pause {
	heard := *p
	heard.HeardBy = append(slices.Clip(p.HeardBy), digestOf(session))
	return &heard
}

func digestOf(session string) string {
	digest := sha256.Sum256([]byte(session))
	return hex.EncodeToString(digest[:5])
}

// MaxTriggers limits the triggers of one job that wait for their runs.
const MaxTriggers = 16

// triggerLife keeps a job that nobody led for days from running unasked when somebody does.
const triggerLife = 24 * time.Hour

// Trigger asks for one run of a job, or of each of its partitions.
type Trigger struct {
	// ID is the time of the request in microseconds, or else one more than the job's last.
	ID int64 `json:"id"`
	// Tick is the one to repeat, or zero.
	Tick time.Time `json:"tick,omitzero"`
	// Partitions is the group's count at the time, or 0.
	Partitions int `json:"partitions,omitzero"`
}

// Requested is when the trigger was written, or a moment later.
func (t Trigger) Requested() time.Time { return time.UnixMicro(t.ID).UTC() }

// HasLapsed says that it is too late for the run to start.
func (t Trigger) HasLapsed(now time.Time) bool { return now.Sub(t.Requested()) > triggerLife }

// WithTrigger gives the triggers that are not handled yet, and a new one as the last. Its ID is only raised.
func WithTrigger(triggers []Trigger, handled int64, added Trigger, now time.Time) []Trigger {
	added.ID = max(added.ID, now.UnixMicro())
	if len(triggers) > 0 {
		added.ID = max(added.ID, triggers[len(triggers)-1].ID+1)
	}
	isOver := func(t Trigger) bool { return t.ID <= handled || t.HasLapsed(now) || t.Partitions != added.Partitions }
	return append(slices.DeleteFunc(slices.Clone(triggers), isOver), added)
}

// Orders is what a node has heard about one job.
type Orders struct {
	Pause    *Pause
	Triggers []Trigger
	// Damage is set if the job's control cannot be understood. It might be a pause, and counts as one.
	Damage error
	// Now is the node's estimate of the store's clock, and ReadAt what that showed when the orders were last read.
	Now, ReadAt time.Time
}

// Paused says that no run may start.
func (o Orders) Paused() bool { return o.Damage != nil || o.Pause.Holds(o.Now) }
