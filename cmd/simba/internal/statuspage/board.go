package statuspage

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
	"github.com/simba-go/simba/internal/names"
)

// board is one read of the store, in the order in which it is shown. Viewers
// share it, so it never changes.
type board struct {
	At       time.Time
	Recovery *status.Recovery
	// IsEmpty says that the whole store has nothing to show. Hidden counts the troubles that a filter hides.
	IsEmpty      bool
	Hidden       int
	Troubles     []status.Trouble
	DrainedHosts []status.DrainedHost
	Groups       []*group
	Jobs         []job
	Elections    []election
	Leases       []lease
	Sessions     []*session
	Damaged      []damage
}

const shortID = 8

type session struct {
	status.Session
	// Host and PID are printable, and empty if the session does not tell them.
	Host, PID string
	Leases    int
	// Stands says that it takes part in an election or a group.
	Stands, Drained bool
}

// ShortID is enough of the id to tell sessions apart at a glance. It is the end,
// since ZooKeeper's ids begin alike.
func (s *session) ShortID() string { return printable.Cell(s.ID[max(0, len(s.ID)-shortID):]) }

// Label is the host and the pid or, failing those, the id.
func (s *session) Label() string {
	switch {
	case s.Host == "":
		return s.ShortID()
	case s.PID == "":
		return s.Host
	}
	return s.Host + " pid " + s.PID
}

// lease is one holder of a name, or the name alone if it only has waiters. The last row of a name has those.
type lease struct {
	Name string
	status.Grant
	status.Mode
	Holder      *session
	Waiters     []waiter
	MoreWaiters int
}

const maxWaitersShown = 5

type waiter struct {
	Session *session
	Waited  time.Duration
}

// Release is the command that takes the lease from its holder.
func (l lease) Release() string {
	if l.Token == 0 {
		return ""
	}
	return status.Command("release --token "+strconv.FormatInt(l.Token, 10), l.Name)
}

type job struct {
	status.Job
	// Marks are its troubles that its outcome does not show.
	Marks    []string
	Troubled bool
}

var marks = map[status.TroubleKind]string{
	status.NoNode: "no node", status.NoLeader: "no leader", status.CannotStart: "cannot start", status.Overdue: "overdue", status.Hung: "hung",
	status.Missed: "missed a tick", status.Flapping: "flapping", status.LostTerm: "lost its term",
}

// Latest is the run in progress, or else the last.
func (j job) Latest() *status.Run { return cmp.Or(j.Running, j.LastRun) }

// Retry is the number of the latest attempt, or 0 if that was the first.
func (j job) Retry() int {
	if j.Latest() == nil {
		return 0
	}
	return retry(*j.Latest())
}

func retry(r status.Run) int {
	if r.Attempt == nil || *r.Attempt == 1 {
		return 0
	}
	return *r.Attempt
}

type election struct {
	Name, State string
	IsJob       bool
	LedBy       *session
	Since       *time.Time
	// Nodes are its standbys.
	Nodes []*session
}

type damage struct{ Name, Cause string }

// sessions finds a session by its id. A listing is not atomic, so it may name one
// that it does not list.
type sessions map[string]*session

func (s sessions) get(id string) *session {
	if s[id] == nil {
		s[id] = &session{Session: status.Session{ID: id}}
	}
	return s[id]
}

func newBoard(read status.Status, at time.Time, palette palette) *board {
	b := &board{At: at, Recovery: read.Recovery, DrainedHosts: read.DrainedHosts, IsEmpty: read.IsEmpty() && len(read.Sessions)+len(read.DrainedHosts) == 0}
	// The recovery has a banner, and damaged records a table.
	b.Troubles = where(read.Troubles, func(t status.Trouble) bool { return t.Kind != status.Recovering && t.Kind != status.Damaged })
	troubles := map[string][]status.TroubleKind{}
	for _, t := range b.Troubles {
		troubles[t.Name] = append(troubles[t.Name], t.Kind)
	}
	byID := b.addSessions(read)
	since := b.addLeases(read.Leases, byID)
	isPartition := map[string]bool{}
	for _, listed := range read.Groups {
		g := newGroup(listed, byID)
		g.Troubled, b.Groups = troubles[g.Name] != nil, append(b.Groups, g)
		for _, cell := range g.Cells {
			if cell.Owner != nil {
				isPartition[names.Partition(g.Name, cell.Partition)] = true
			}
		}
	}
	palette.paint(b.Groups)
	for _, listed := range read.Jobs {
		kinds := troubles[listed.Name]
		if listed.Operated != listed.Name && slices.Contains(troubles[listed.Operated], status.NoNode) {
			kinds = append(kinds, status.NoNode)
		}
		j := job{Job: listed, Troubled: kinds != nil}
		for _, kind := range kinds {
			if marks[kind] != "" {
				j.Marks = append(j.Marks, marks[kind])
			}
		}
		b.Jobs = append(b.Jobs, j)
	}
	b.addElections(read.Elections, byID, since)
	for _, name := range slices.Sorted(maps.Keys(read.Damaged)) {
		b.Damaged = append(b.Damaged, damage{Name: name, Cause: printable.Line(read.Damaged[name].Error())})
	}
	// Partitions go last. The groups' grids show them already, and thousands of them would
	// push locks and elections off the first page.
	b.Leases = toFront(b.Leases, func(l lease) bool { return !isPartition[l.Name] })
	b.Elections = toFront(b.Elections, func(e election) bool { return !e.IsJob })
	b.Groups = toFront(b.Groups, func(g *group) bool { return g.Troubled })
	b.Jobs = toFront(b.Jobs, isTroubled)
	return b
}

func (b *board) addSessions(read status.Status) sessions {
	byID := sessions{}
	for _, listed := range read.Sessions {
		s := &session{Session: listed, Host: field(listed.Metadata, "host"), PID: field(listed.Metadata, "pid")}
		s.Drained = slices.ContainsFunc(read.DrainedHosts, func(d status.DrainedHost) bool { return d.Host == listed.Metadata["host"] })
		byID[listed.ID], b.Sessions = s, append(b.Sessions, s)
	}
	slices.SortStableFunc(b.Sessions, compareSessions)
	return byID
}

// addLeases gives since when each is held.
func (b *board) addLeases(leases []status.Lease, byID sessions) map[string]*time.Time {
	since := map[string]*time.Time{}
	for _, listed := range leases {
		if since[listed.Name] = listed.Since; len(listed.Holders) == 0 {
			b.Leases = append(b.Leases, lease{Name: listed.Name})
		}
		for _, held := range listed.Holders {
			holder := byID.get(held.Session)
			holder.Leases++
			b.Leases = append(b.Leases, lease{Name: listed.Name, Grant: held.Grant, Mode: held.Mode, Holder: holder})
		}
		last := &b.Leases[len(b.Leases)-1]
		for _, w := range listed.Waiters[:min(len(listed.Waiters), maxWaitersShown)] {
			last.Waiters = append(last.Waiters, waiter{byID.get(w.Session), time.Duration(w.WaitedMillis) * time.Millisecond})
		}
		last.MoreWaiters = len(listed.Waiters) - len(last.Waiters)
	}
	return since
}

func (b *board) addElections(elections []status.Election, byID sessions, since map[string]*time.Time) {
	stands := func(n status.Node) *session {
		s := byID.get(n.Session)
		s.Stands = true
		return s
	}
	for _, listed := range elections {
		e := election{Name: listed.Name, State: listed.State, IsJob: listed.IsJob, Since: since[listed.Name]}
		if listed.Leader != nil {
			e.LedBy = stands(*listed.Leader)
		}
		for _, standby := range listed.Standbys {
			e.Nodes = append(e.Nodes, stands(standby))
		}
		b.Elections = append(b.Elections, e)
	}
}

// Unowned counts the partitions that nobody holds.
func (b *board) Unowned() (count int) {
	for _, g := range b.Groups {
		count += len(g.Unowned)
	}
	return count
}

// TroubledJobs counts the jobs that need a look.
func (b *board) TroubledJobs() int { return len(where(b.Jobs, isTroubled)) }

func isTroubled(j job) bool { return j.Troubled }

func compareSessions(a, b *session) int { return strings.Compare(a.Label(), b.Label()) }

func field(metadata map[string]string, key string) string {
	if metadata[key] == "" {
		return ""
	}
	return printable.Cell(metadata[key])
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func toFront[T any](all []T, first func(T) bool) []T {
	return append(where(all, first), slices.DeleteFunc(all, first)...)
}
