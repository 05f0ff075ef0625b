// Package control has the records through which anyone may steer a name or a host: paused,
// run now, hand over, the count of partitions, drained. It has no clock or I/O.
package control

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

// Subject is what a control is about. One of its fields is set.
type Subject struct {
	// Name is that of an election, a job or a group.
	Name string `json:"name,omitzero"`
	// Host is the "host" of nodes' metadata.
	Host string `json:"host,omitzero"`
}

// Key is where a store keeps the subject's control.
func (s Subject) Key() string {
	digest := sha256.Sum256([]byte(s.Name + "\x00" + s.Host))
	return hex.EncodeToString(digest[:16])
}

// Control is all that has been asked of one subject. Its times are the store's. What its
// fields point to is shared among readers, and so is replaced rather than changed.
type Control struct {
	Subject
	Written time.Time `json:"written"`

	Pause    *Pause    `json:"pause,omitzero"`
	Triggers []Trigger `json:"triggers,omitempty"`
	Handover *Handover `json:"handover,omitzero"`
	Count    *Count    `json:"count,omitzero"`
	// DrainedAt is zero unless the host is drained.
	DrainedAt time.Time `json:"drainedAt,omitzero"`

	// Version is 0 if the store has no such control.
	Version int64 `json:"-"`
	// Damage is set, and nothing else but Version, if the stored value cannot be understood.
	Damage error `json:"-"`
}

// Handover asks the holder of a term to give it up, and the others to leave the name to one standby.
type Handover struct {
	Token int64  `json:"token"`
	To    string `json:"to"`
	// Until is when the others stop leaving it, should nobody have cleared the request.
	Until time.Time `json:"until"`
}

// Count is the number of partitions that a group works with.
type Count struct {
	Partitions int `json:"partitions"`
	// Closing says that no term may begin, because another count is about to take over.
	Closing bool `json:"closing,omitzero"`
}

// Decode reads a stored control. The zero one stands for none.
func Decode(stored backend.Control) (c Control) {
	if stored.Version == 0 {
		return Control{}
	}
	if err := json.Unmarshal(stored.Value, &c); err != nil {
		c = Control{Damage: backend.Refused(fmt.Errorf("its control is damaged or from a later release: %w", err))}
	}
	c.Version = stored.Version
	return c
}

// NewVersion makes a version of 64 random bits.
func NewVersion(random uint64) int64 { return 1 + int64(random>>12) }

// Write is the request that stores a changed control, unless another has since it was read.
func (c Control) Write(subject Subject, now time.Time, version int64) (backend.WriteControlRequest, error) {
	c.Subject, c.Written = subject, now.UTC().Truncate(time.Millisecond)
	value, err := json.Marshal(c)
	if err == nil && len(value) > backend.MaxControlBytes {
		err = fmt.Errorf("its control would take %d bytes; the limit is %d", len(value), backend.MaxControlBytes)
	}
	return backend.WriteControlRequest{Key: subject.Key(), Control: backend.Control{Version: version, Value: value}, Replaces: c.Version}, err
}

// Removal is the request that removes the control, unless it has changed since it was read.
func (c Control) Removal(key string, version int64) backend.WriteControlRequest {
	return backend.WriteControlRequest{Key: key, Control: backend.Control{Version: version}, Replaces: c.Version}
}

const (
	// An empty control stays for a while, so that a late copy of the write that made it is refused.
	keepEmpty = time.Hour
	// A pause that is over tells a leader who comes later which ticks not to catch up.
	keepPause = 32 * 24 * time.Hour
)

// IsSpent says that the control asks nothing any more, and may be removed.
func (c Control) IsSpent(now time.Time) bool {
	return c.Damage == nil && c.Count == nil && c.DrainedAt.IsZero() && now.Sub(c.Written) > keepEmpty &&
		(c.Pause == nil || !c.Pause.Until.IsZero() && now.Sub(c.Pause.Until) > keepPause) &&
		(c.Handover == nil || now.After(c.Handover.Until)) &&
		!slices.ContainsFunc(c.Triggers, func(t Trigger) bool { return !t.HasLapsed(now) })
}

// View is all of a store's controls, by key.
type View map[string]Control

// Update gives the view of what was read. It decodes only what differs from v.
func (v View) Update(stored map[string]backend.Control) View {
	next := make(View, len(stored))
	for key, each := range stored {
		if next[key] = v[key]; next[key].Version != each.Version {
			next[key] = Decode(each)
		}
	}
	return next
}

// IsDrained says whether the host of a node's metadata is.
func (v View) IsDrained(host string) bool { return !v[Subject{Host: host}.Key()].DrainedAt.IsZero() }
