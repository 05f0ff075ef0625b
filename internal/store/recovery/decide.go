package recovery

import (
	"cmp"

	"github.com/simba-go/simba/backend"
)

// evidence is all that goes into the next marker.
type evidence struct {
	seen Sight
	// before is this backend's previous look, or zero. Its marker is a write that the
	// store acknowledged.
	before Sight
	client Client
	wait   Wait
	loss   *backend.Loss
}

// nextMarker is what the store's marker should be. Written is left for the caller.
func (e evidence) nextMarker() Marker {
	m, now := e.seen.Marker, e.seen.Now
	m.Created = cmp.Or(m.Created, max(now, e.before.Marker.Created+1))
	m.Server = cmp.Or(e.seen.Server, m.Server)

	if e.seen.Suspicion != "" {
		lostBy, from := min(cmp.Or(e.seen.LostBy, now), now), now
		if e.seen.Suspicion == backend.CauseEmptyStart {
			from = lostBy // the wait has been running since the server started
		} else {
			lostBy = max(lostBy, min(e.before.Now, now))
		}
		e.begin(&m, e.seen.Suspicion, lostBy, from)
	}
	if wholeAt, lost := e.lostAfter(); lost {
		// An empty start normally counts its wait from the server's start. If the marker was
		// made only after that wait, the data may have been deleted later, so wait again.
		foundLate := m.Cause == backend.CauseEmptyStart && m.Created > m.WaitUntil
		switch {
		case m.WaitFrom <= wholeAt && m.WaitFrom < now || foundLate:
			e.begin(&m, backend.CauseWritesLost, now, now)
		case m.Cause.MayBeFirstUse():
			// This client used the store before. The server may have started with that data,
			// and had it deleted later, so only the new marker says by when it was gone.
			goneBy := min(m.Created, now)
			e.begin(&m, backend.CauseWritesLost, goneBy, goneBy)
		}
	}
	// This client may have had a term at the loss, and know of a longer lease than
	// the client that began the wait.
	if e.before.Now != 0 && m.WaitFrom > e.before.Marker.WaitFrom {
		m.WaitUntil = max(m.WaitUntil, m.WaitFrom+e.longestWait(m))
	}
	m.WaitUntil = cmp.Or(m.WaitUntil, m.Created) // unique, so that a pass from an earlier marker fails
	e.declareLease(&m)
	return m
}

// lostAfter says whether this client knows of a loss, and when it last saw the store whole.
func (e evidence) lostAfter() (wholeAt int64, lost bool) {
	stored, known := e.seen.Marker, e.before.Marker
	if known.Created != 0 && (stored.Created != known.Created || stored.Written < known.Written) {
		wholeAt, lost = e.before.Now, true
	}
	if e.loss != nil {
		wholeAt, lost = max(wholeAt, e.seen.Now-millis(e.loss.Within)), true
	}
	return wholeAt, lost
}

func (e evidence) begin(m *Marker, cause backend.RecoveryCause, lostBy, from int64) {
	m.Cause, m.LostBy, m.WaitFrom = cause, max(m.LostBy, lostBy), max(m.WaitFrom, from)
	// WaitUntil must differ from that of any pass, also from one that the store forgot.
	m.WaitUntil = max(m.WaitUntil+1, e.before.Marker.WaitUntil+1, m.WaitFrom+e.longestWait(*m))
}

func (e evidence) longestWait(m Marker) int64 {
	return max(m.Lease, e.before.Marker.Lease, e.client.leaseMillis(), millis(e.wait.length))
}

// leasesNoted is for how many leases the note of the longest one holds.
const leasesNoted = 2

// declareLease notes the longest lease that is in use. Whichever client
// with that lease first finds half a lease gone renews the note, which also keeps Written rising.
func (e evidence) declareLease(m *Marker) {
	lease, now := e.client.leaseMillis(), e.seen.Now
	renewalDue := lease == m.Lease && m.LeaseUntil-now < lease*3/2
	if lease > 0 && (lease > m.Lease || renewalDue || now >= m.LeaseUntil) {
		m.Lease, m.LeaseUntil = lease, now+leasesNoted*lease
	}
}

// onlyRenews says that nothing depends on a change reaching the store.
func onlyRenews(stored, next Marker) bool {
	stored.LeaseUntil, stored.Lease = next.LeaseUntil, next.Lease
	return stored == next
}
