package engine

import (
	"fmt"
	"maps"
)

// Audit works out each of the engine's counters afresh from the records that it counts,
// and reports the first that differs. It takes time in proportion to all names and
// roles, so only the simulation calls it, after every step.
func (e *Engine) Audit() (err error) {
	same := func(counter, of string, kept, counted int) {
		if kept != counted && err == nil {
			err = fmt.Errorf("the counter %s of %q is %d, but should be %d", counter, of, kept, counted)
		}
	}
	shares, stale, leavers := map[*line]int{}, map[*line]int{}, map[*line]int{}
	var leases, allShares, locksHeld, undrained int
	ending, releasing, overdue := map[*Role]int{}, map[*Role]int{}, map[string]int{}
	terms, held := map[*Role]int{}, map[*set]int{}
	for l := range e.allLeases.all {
		if leases++; l.share != nil {
			shares[l.share.line]++
			allShares++
			if l.owner != nil && l.owner.revoked {
				stale[l.share.line]++
			}
		}
		var bids, tries int
		for b := range l.queue.all {
			if bids++; b.role.Try {
				tries++
			}
		}
		same("queue.length", l.name, l.queue.length, bids)
		same("tries", l.name, int(l.tries), tries)
		if l.releasedBy != nil {
			releasing[l.releasedBy.role]++
		}
		switch b := l.owner; {
		case b == nil:
		case b.overdue && b.role.Kind == Group:
			overdue[b.role.Name]++
		case !b.overdue && !b.isCurrent():
			ending[b.role]++
		}
		if b := l.owner; b != nil && b.role.Kind == Lock && !b.revoked {
			locksHeld++
		}
		if b := l.owner; b != nil && !b.revoked {
			terms[b.role]++
		}
	}
	for r := range e.allRoles.all {
		same("ending", r.Name, int(r.ending), ending[r])
		same("releasing", r.Name, int(r.releasing), releasing[r])
		if d := r.Duty; d != nil {
			same("terms", r.Name, d.terms, terms[r])
			if r.leadingTerm() != nil {
				held[d.set]++
			}
		}
		if r.stage < drained {
			undrained++
		}
	}
	for _, s := range e.sets {
		same("held", s.group, s.held, held[s])
	}
	same("allLeases.length", "the engine", e.allLeases.length, leases)
	same("len(leaseByName)", "the engine", len(e.leaseByName), leases-allShares)
	for t := range e.allTickets.all {
		if t.state == leaving {
			leavers[t.line]++
		}
	}
	for ln := range e.allLines.all {
		tries := 0
		for t := range ln.waiting.all {
			if t.bid.role.Try {
				tries++
			}
		}
		same("the line's tries", ln.name, ln.tries.length, tries)
		same("leaving", ln.name, ln.leaving, leavers[ln])
		same("shares", ln.name, ln.shares, shares[ln])
		same("staleShares", ln.name, ln.staleShares, stale[ln])
	}
	same("len(lineByName)", "the engine", len(e.lineByName), e.allLines.length)
	same("len(ticketByID)", "the engine", len(e.ticketByID), e.allTickets.length)
	same("locksHeld", "the engine", e.locksHeld, locksHeld)
	same("undrained", "the engine", e.undrained, undrained)
	if err == nil && !maps.Equal(e.overdueWorks, overdue) {
		err = fmt.Errorf("the counters overdueWorks are %v, but should be %v", e.overdueWorks, overdue)
	}
	return err
}
