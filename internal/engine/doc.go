// Package engine makes every decision of a client: when to renew, ask, wait,
// drain and give up. It has no clock, I/O or goroutine, so the simulation runs
// the very code that the client does.
//
// One step, under the caller's lock, is:
//
//	e.Advance(now)          // fires what is due, the deadline first
//	e.Start(role)           // or any other input, or none
//	effects := e.Effects()  // calls to make, notices to deliver, events to publish
//
// The caller makes each [Call], answers it with [Engine.Reply], and steps again
// by [Engine.NextTimer].
//
// A [Role] is one election, lock or group that the program runs. It makes
// bids, each on one name and for at most one [Term]. A lease is the client's
// record of a name: its local queue of bids, and where the name stands with
// the store.
//
//	session.go   opening, renewing and losing the session
//	recovery.go  finding that the store lost writes, and waiting that out
//	term.go      validity, which is read without the lock
//	roles.go     stopping, stepping down and standing again
//	bids.go      a term's life: adoption, drain, loss
//	leases.go    acquiring and releasing; late and lost replies
//	waiting.go   polls, hints, and letting others go first
//	groups.go    which partitions to bid
//	counts.go    one count of partitions at a time
//	members.go   joining and leaving the store's groups
//	controls.go  reading and writing controls
//	duties.go    what a control means for a role
//	finish.go    leaving a run alone before a drain
//	placement.go handovers, and drained hosts
//	sets.go      spreading a set of jobs
//	observers.go views of who holds a name
//	lanes.go     batching, time limits and retries of calls
package engine
