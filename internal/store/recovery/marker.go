// Package recovery decides, for every store, when it may have lost writes and how
// long it then grants nothing.
//
// Each store keeps one [Marker]. A backend says how to read and replace it, as a
// [Source], and asks its [Keeper]:
//
//   - [Keeper.Check] when a session opens, and at each keep-alive;
//   - [Keeper.Admit] before an acquire, which gives a [Pass] without calling the
//     store while nothing has changed.
//
// The store may change between any two calls. So the step that grants a name must
// itself test the pass, and the backend calls [Keeper.Check] if that test fails.
package recovery

import (
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
)

// Marker is a store's record of its own history. Times are milliseconds since the
// Unix epoch by the store's clock, and the zero value is a missing marker.
type Marker struct {
	// Created tells this marker from one that was made after the store was emptied.
	Created int64
	// Written counts the changes, from Created on. A client that sees it fall knows of a
	// loss, even if others have written to an older copy of the store since.
	Written int64
	// Server identifies the server, in the backend's own terms.
	Server string

	// Lease is the longest lease of the store's clients, in milliseconds. From
	// LeaseUntil on, that client is gone and a shorter lease may take its place.
	Lease, LeaseUntil int64

	// Cause is that of the latest recovery, and nothing was lost after LostBy.
	Cause  backend.RecoveryCause
	LostBy int64
	// Nothing is granted from WaitFrom to WaitUntil. Each recovery raises WaitUntil.
	WaitFrom, WaitUntil int64
}

// RenewedAt is when a client last noted its lease, which those in use do twice a lease.
func (m Marker) RenewedAt() int64 { return max(m.Created, m.LeaseUntil-leasesNoted*m.Lease) }

// Sight is what one look at a store showed.
type Sight struct {
	Marker Marker
	// Now is the store's clock, in milliseconds since the Unix epoch.
	Now int64
	// Server is for [Marker.Server]. It is empty if the server hides its identity.
	Server string
	// Instance is for [Pass.Instance].
	Instance string

	// Suspicion is set if the server gives a reason to fear a loss: it is not the
	// one that the marker names, or the marker is missing and may have been dropped.
	Suspicion backend.RecoveryCause
	// LostBy, if the server can tell, is a time after which that loss cannot have
	// happened, such as its own start.
	LostBy int64
}

// Client is the session for which a store is looked at.
type Client struct {
	Lease time.Duration
	// Scratch is [backend.OpenRequest.Scratch].
	Scratch bool
}

// ClientOf describes the session that a request opens.
func ClientOf(req backend.OpenRequest) Client {
	return Client{Lease: req.LeaseDuration, Scratch: req.Scratch}
}

func (c Client) leaseMillis() int64 {
	if c.Scratch {
		return 0
	}
	return millis(c.Lease)
}

func millis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

// WaitParameter is the URL parameter that sets a [Wait].
const WaitParameter = "recovery-wait"

// maxWait is the longest lease.
const maxWait = 24 * time.Hour

// Wait is how long a recovery lasts for one client. The zero value is the default:
// the longest lease that the store or the client knows of.
type Wait struct {
	length time.Duration
	fixed  bool
}

// FixedWait is a wait of that length, whatever the leases are.
func FixedWait(length time.Duration) Wait { return Wait{length: length, fixed: true} }

// ParseWait reads the value of [WaitParameter].
func ParseWait(text string) (Wait, error) {
	length, err := time.ParseDuration(text)
	if err != nil {
		return Wait{}, fmt.Errorf("%s is %q: it must be a duration such as 30s, or 0 for a throwaway store", WaitParameter, text)
	}
	return FixedWait(length), FixedWait(length).Validate()
}

// Validate refuses a length that is out of range.
func (w Wait) Validate() error {
	if w.length < 0 || w.length > maxWait {
		return fmt.Errorf("%s is %v: it must be from 0 to %v", WaitParameter, w.length, maxWait)
	}
	return nil
}

// recovery is how a marker's latest recovery stands for a client at a time.
func (w Wait) recovery(m Marker, now int64, client Client) backend.Recovery {
	// A server that starts empty is how a throwaway store begins.
	throwaway := w == FixedWait(0) && m.Cause.MayBeFirstUse()
	if m.Cause == "" || throwaway {
		return backend.Recovery{}
	}
	until := max(m.WaitUntil, m.WaitFrom+client.leaseMillis())
	if w.fixed {
		until = m.WaitFrom + millis(w.length)
	}
	recovery := backend.Recovery{Cause: m.Cause, At: time.UnixMilli(m.LostBy)}
	if !client.Scratch && w != FixedWait(0) && until > now {
		recovery.Remaining = time.Duration(min(until-now, millis(2*maxWait))) * time.Millisecond
	}
	return recovery
}
