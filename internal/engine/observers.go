package engine

import (
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

const (
	firstVacancyLook = 10 * time.Millisecond
	// unusedObservation is how long a group's view is kept up after it was last asked.
	unusedObservation = 5 * time.Minute
)

// Observation is a view of who holds an election, or each partition of a group. It is read at each
// poll, after a hint, and again soon while a name is free, since nothing announces a grant.
type Observation struct {
	// Runner is told of each change, and of the first read, with [Observed].
	Runner Runner
	Name   string
	// Partitions is 0 for an election. The group's active count replaces it.
	Partitions int

	// Holders is nil until they have been read, and after a lease without an answer. One that is
	// free has no session. Err is why the latest read failed.
	Holders []backend.Holder
	Err     error

	link    link[*Observation]
	stored  []string
	watched []bool
	// due has the partitions to read next, and allDue stands for all.
	due                          []int
	allDue                       bool
	backoff                      time.Duration
	poll, vacancy, stale, unused timer
}

// observers is the engine's state about observations.
type observers struct {
	observations   chain[*Observation]
	observedGroups int
	// observedNames counts the leases of them all.
	observedNames int
}

// Observe keeps a view up until [Engine.Unobserve] or, for a group, until it is no longer used.
func (e *Engine) Observe(o *Observation) {
	e.observations.push(&o.link, o)
	if o.Partitions > 0 {
		e.needControls()
		e.observedGroups++
		e.Use(o)
	}
	e.layOut(o)
}

// Use keeps a group's view from being dropped, and reports false if it has been.
func (e *Engine) Use(o *Observation) bool {
	if o.link.item == nil {
		return false
	}
	if !o.unused.isSet() || o.unused.at < e.now+unusedObservation/2 {
		e.after(&o.unused, unusedObservation, func() { e.Unobserve(o) })
	}
	return true
}

// Unobserve ends a view, and tells its runner that it has [Finished]. A second call does nothing.
func (e *Engine) Unobserve(o *Observation) {
	if o.link.item == nil {
		return
	}
	if e.observations.remove(&o.link); o.Partitions > 0 {
		e.observedGroups--
		e.releaseControls()
	}
	e.watchObserved(o, false)
	e.observedNames -= len(o.stored)
	for _, t := range []*timer{&o.poll, &o.vacancy, &o.stale, &o.unused} {
		e.timers.stop(t)
	}
	e.notify(Notice{To: o.Runner, Kind: Finished})
}

// layOut begins the view afresh, with the count that the group works with.
func (e *Engine) layOut(o *Observation) {
	e.watchObserved(o, false)
	e.observedNames -= len(o.stored)
	o.stored = []string{names.Stored(o.Name)}
	if o.Partitions > 0 {
		o.Partitions, o.stored = e.activeCount(o), nil
		for partition := range o.Partitions {
			o.stored = append(o.stored, names.Stored(names.Partition(o.Name, partition)))
		}
	}
	e.observedNames += len(o.stored)
	o.Holders, o.watched, o.due, o.allDue = nil, make([]bool, len(o.stored)), nil, true
}

func (e *Engine) activeCount(o *Observation) int {
	if count := e.view[control.Subject{Name: o.Name}.Key()].Count; count != nil && count.Partitions > 0 {
		return min(count.Partitions, names.MaxPartitions)
	}
	return o.Partitions
}

func (e *Engine) followCounts() {
	for _, o := range e.observations.items() {
		if o.Partitions > 0 && o.Partitions != e.activeCount(o) {
			e.layOut(o)
		}
	}
}

func (e *Engine) watchObserved(o *Observation, on bool) {
	for i := range o.watched {
		e.setWatch(&o.watched[i], o.stored[i], on)
	}
}

// resetObservers is for a session that is gone, and its watches with it.
func (e *Engine) resetObservers() {
	for _, o := range e.observations.items() {
		clear(o.watched)
		if o.allDue = true; e.state == Closed {
			e.Unobserve(o)
		}
	}
}

// mayHaveChanged has the views that show a lease read it again.
func (e *Engine) mayHaveChanged(stored string) {
	for each := e.observations.head; each != nil; each = each.next {
		o, partition := each.item, 0
		if o.Partitions > 0 {
			_, partition, _ = names.CutPartition(stored)
		}
		if 0 <= partition && partition < len(o.stored) && o.stored[partition] == stored {
			o.due, o.backoff = append(o.due, partition), 0
		}
	}
}

func (e *Engine) nextObservation() *Call {
	for _, o := range e.observations.items() {
		if !o.allDue && len(o.due) == 0 || o.Partitions > 0 && !e.hasRead {
			continue
		}
		// Others have their turn before this one's next.
		e.observations.remove(&o.link)
		e.observations.push(&o.link, o)
		e.watchObserved(o, true)
		call := &Call{Op: OpObserve, Names: o.stored, observation: o}
		if !o.allDue && o.Holders != nil {
			slices.Sort(o.due)
			call.Names = nil
			for _, partition := range slices.Compact(o.due) {
				call.Names = append(call.Names, o.stored[partition])
			}
		}
		o.due, o.allDue = nil, false
		return call
	}
	return nil
}

func (e *Engine) observed(call *Call, reply *Reply) {
	o, isWhole := call.observation, len(call.Names) == len(call.observation.stored)
	if o.Err = reply.Err; o.link.item == nil || reply.Err != nil || o.Holders == nil && !isWhole {
		o.allDue = true
		return
	}
	changed := o.Holders == nil
	if changed {
		o.Holders = make([]backend.Holder, len(o.stored))
	}
	interval := e.cfg.poll()
	if e.session.hinting {
		interval = max(e.cfg.Renew, time.Duration(e.observedNames)*e.session.pollPerName)
	}
	next := interval
	for _, name := range call.Names {
		partition := 0
		if o.Partitions > 0 {
			_, partition, _ = names.CutPartition(name)
		}
		holder, before := reply.Holders.Holders[name], &o.Holders[partition]
		changed = changed || holder.Session != before.Session || holder.Token != before.Token
		if *before = holder; holder.Silent {
			next = min(next, e.cfg.poll())
		} else if holder.Remaining > 0 {
			next = min(next, holder.Remaining+time.Millisecond)
		}
	}
	if isWhole {
		e.after(&o.poll, next, func() { o.allDue = true })
		e.after(&o.stale, interval+e.cfg.Lease, func() { e.outdate(o) })
	}
	if changed {
		o.backoff = 0
		e.notify(Notice{To: o.Runner, Kind: Observed})
	}
	e.lookAtVacancies(o)
}

func (e *Engine) lookAtVacancies(o *Observation) {
	isFree := func(h backend.Holder) bool { return h.Session == "" }
	if !slices.ContainsFunc(o.Holders, isFree) {
		return
	}
	o.backoff = doubled(o.backoff, firstVacancyLook, e.cfg.poll())
	e.after(&o.vacancy, o.backoff, func() {
		for partition, holder := range o.Holders {
			if isFree(holder) {
				o.due = append(o.due, partition)
			}
		}
	})
}

func (e *Engine) outdate(o *Observation) {
	o.Holders, o.allDue = nil, true
	e.notify(Notice{To: o.Runner, Kind: Outdated})
}
