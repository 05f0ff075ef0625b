package engine

import (
	"math"
	"slices"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
)

// set is the elections that are spread together over the nodes that run them. Any node takes a
// job that has lost its leader. One that then has more than its share gives some away.
type set struct {
	// group is the store's, which has the nodes that take jobs of the set.
	group   string
	jobs    chain[*Role]
	held    int
	members []string // sorted
	// round changes with the members. A node gives a job away once at most in a round, so
	// that none goes to and fro.
	round uint64
	// extra is what the share grows by because some jobs are not declared on every member.
	extra int
	// lookedIn is the round in which extra was last worked out.
	lookedIn uint64
}

// share is how many of the jobs this node should lead at most.
func (s *set) share() int { return s.evenShare() + s.extra }

func (s *set) evenShare() int {
	nodes := max(len(s.members), 1)
	return (s.jobs.length + nodes - 1) / nodes
}

// mayBeUneven says that it is worth asking who else declares the jobs.
func (s *set) mayBeUneven() bool {
	return len(s.members) > 1 && (s.held > s.evenShare() || s.lookedIn != s.round)
}

// isFullAndSteady says that a job which lastHolder has let go is meant for another node: this one has
// its share, and no member has gone.
func (s *set) isFullAndSteady(lastHolder, self string) bool {
	return s.held >= s.share() && lastHolder != self && s.has(lastHolder)
}

func (s *set) has(session string) bool {
	_, found := slices.BinarySearch(s.members, session)
	return found
}

func (e *Engine) addToSet(r *Role) {
	d, group := r.Duty, names.SetGroup(r.Duty.Set)
	at := slices.IndexFunc(e.sets, func(s *set) bool { return s.group == group })
	if at < 0 {
		at, e.sets = len(e.sets), append(e.sets, &set{group: group, round: e.nextSerial()})
	}
	d.set = e.sets[at]
	d.set.jobs.push(&d.inSet, r)
}

func (e *Engine) removeFromSet(r *Role) {
	s := r.Duty.set
	if s.jobs.remove(&r.Duty.inSet); s.jobs.length == 0 {
		e.sets = slices.DeleteFunc(slices.Clone(e.sets), func(each *set) bool { return each == s })
	}
	e.placeLater()
}

func (e *Engine) setMembersRead(s *set, read []backend.Member) {
	members := sortedSessions(read)
	if slices.Equal(members, s.members) {
		return
	}
	someoneLeft := slices.ContainsFunc(s.members, func(id string) bool { return !slices.Contains(members, id) })
	s.members, s.round, s.extra = members, e.nextSerial(), 0
	e.placeAfresh()
	for _, r := range s.jobs.items() {
		if someoneLeft && r.resting() && r.rest.aside && r.Duty.control.Handover == nil {
			e.endRest(r)
		}
	}
}

// balance gives away what this node leads beyond its share. Each job counts for the
// members that declare it, in equal parts.
func (e *Engine) balance(s *set, standbys map[*Role][]backend.Member) {
	var share float64
	var movable []*Role
	for _, r := range s.jobs.items() {
		members, wasRead := standbys[r]
		if !wasRead {
			return
		}
		others := 0
		for _, m := range members {
			if m.Session != e.session.id && s.has(m.Session) {
				others++
			}
		}
		share += 1 / float64(others+1)
		if d, t := r.Duty, r.leadingTerm(); t != nil && others > 0 && d.Scheduled && d.placed != t.Token && d.shedIn != s.round {
			movable = append(movable, r)
		}
	}
	const roundingError = 1e-6
	s.extra, s.lookedIn = max(int(math.Ceil(share-roundingError))-s.evenShare(), 0), s.round
	for _, r := range movable {
		if s.held <= s.share() {
			return
		}
		// The job moves once it is idle.
		r.Duty.shedIn, r.Duty.patient = s.round, true
		e.stepAside(r, 4*e.cfg.poll()) // longer than a node that declines it
		r.Duty.patient = false
	}
}
