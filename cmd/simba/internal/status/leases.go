package status

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// Lease is a name that is held or waited for.
type Lease struct {
	Name string `json:"name"`
	// Grant is that of the first holder. It has no session while the name only has waiters.
	Grant
	Holders []Holder `json:"holders"`
	// Waiters is in the order in which they will be served.
	Waiters []Waiter `json:"waiters"`
	// Standbys is nil unless the name is an election's.
	Standbys []Node `json:"standbys,omitzero"`
	// Stored is what the store calls the lease. A name that is shortened does not tell.
	Stored string `json:"-"`
}

// Grant is one term of a name.
type Grant struct {
	Token   int64  `json:"token"`
	Session string `json:"session"`
	// RemainingMillis is nil if the store cannot tell.
	RemainingMillis *int64            `json:"remainingMillis"`
	Metadata        map[string]string `json:"metadata"`
	// Since is nil where it cannot be known. Late says that the holder has missed a renewal.
	Since *time.Time `json:"since"`
	Late  bool       `json:"late,omitempty"`
}

func (l *listing) grant(h backend.Holder) Grant {
	h.Metadata = l.Sessions[h.Session].Metadata
	return Grant{h.Token, h.Session, millis(h.Remaining), l.metadata(h.Session), unlessZero(control.HeldSince(h)), l.isLate(h.Session)}
}

// Holder is the one exclusive holder of a name, or one of those who share it.
type Holder struct {
	Grant
	Mode
}

// Waiter is a place in a name's queue.
type Waiter struct {
	Session      string            `json:"session"`
	WaitedMillis int64             `json:"waitedMillis"`
	Metadata     map[string]string `json:"metadata"`
	Mode
}

// Mode is how a name is held or wanted. Only a semaphore has a limit.
type Mode struct {
	Shared bool `json:"shared"`
	Limit  int  `json:"limit,omitempty"`
}

// Describe puts the mode in a word or two.
func (m Mode) Describe() string {
	switch {
	case m.Limit > 0:
		return "one of " + strconv.Itoa(m.Limit)
	case m.Shared:
		return "shared"
	}
	return "exclusive"
}

func readLeases(listed *listing, only string) []Lease {
	leases := []Lease{}
	for _, name := range slices.SortedFunc(maps.Keys(listed.stored), compareNames) {
		if _, isOwn := names.CutCannotStart(name); isOwn || !belongsTo(name, only) {
			continue
		}
		lease := Lease{Name: name, Stored: listed.stored[name], Grant: Grant{Metadata: orEmpty(nil)}, Holders: []Holder{}, Waiters: []Waiter{}}
		if h, held := listed.Holders[name]; held && !h.Shared {
			lease.Holders = append(lease.Holders, Holder{Grant: listed.grant(h)})
		}
		for _, e := range listed.Queues[name] {
			if mode := (Mode{e.Shared, e.Limit}); e.Token == 0 {
				lease.Waiters = append(lease.Waiters, Waiter{e.Session, e.Age.Milliseconds(), listed.metadata(e.Session), mode})
			} else {
				lease.Holders = append(lease.Holders, Holder{listed.grant(backend.Holder{Session: e.Session, Token: e.Token, Remaining: e.Remaining}), mode})
			}
		}
		if listed.standing[name] != nil {
			lease.Standbys = listed.standbys(name)
		}
		if len(lease.Holders) > 0 {
			lease.Grant = lease.Holders[0].Grant
		}
		if len(lease.Holders)+len(lease.Waiters) > 0 {
			leases = append(leases, lease)
		}
	}
	return leases
}
