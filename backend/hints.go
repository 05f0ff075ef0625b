package backend

// Watcher is a [Session] that sends hints to [OpenRequest.Notify]. Hints only
// speed things up: one may be lost, repeated, or about something that nobody
// watches. The client polls regardless, but less often between [HintsOn] and
// [HintsOff].
//
// Neither method waits for the store or for another call.
type Watcher interface {
	// Watch asks for hints about the names and groups until Unwatch. A change
	// may slip in before a watch takes effect, so the session sends a hint for
	// each when it does, unless it has been reporting that one all along.
	Watch(req WatchRequest)

	// Unwatch frees what Watch set up.
	Unwatch(req WatchRequest)
}

// WatchRequest names leases and groups.
type WatchRequest struct {
	Names  []string
	Groups []string
	// Controls stands for all controls. See [ControlStore].
	Controls bool
}

// Hint tells the client that a look at the store may be worth while.
type Hint struct {
	Kind HintKind
	// Name is the lease of a [HintLease] or a [HintTicket], or the group of a [HintGroup].
	Name string
	// Ticket is the ID for a [HintTicket], or 0 for whichever of the name's is first.
	Ticket int64
}

// HintKind classifies a [Hint].
type HintKind int

const (
	// HintLease says that a lease may be free. Send one for each release.
	HintLease HintKind = iota + 1
	// HintGroup says that a group's members may have changed. A session need
	// not send these; the client polls groups at the pace it uses without hints.
	HintGroup
	// HintsOn says that releases are being reported, from now on or again. The
	// client reads all that it waits for.
	HintsOn
	// HintsOff says that releases are not being reported, as at the start.
	HintsOff
	// HintSession says that the session may be over. The client sends a
	// keep-alive at once.
	HintSession
	// HintTicket says that it may be a ticket's turn. It needs no watch: see
	// [TicketAnswer.Hinted]. After a release, a dequeue, a break or a close, send one for
	// each ticket whose turn it is, and for one that has become the first to wait because
	// another was dequeued. Send none for the others.
	HintTicket
	// HintControls says that some control may have changed. After one, a session need not
	// send another until it has been asked to read the controls.
	HintControls
)
