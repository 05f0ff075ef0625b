package statuspage

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/internal/calendar"
	"github.com/simba-go/simba/internal/printable"
	"github.com/simba-go/simba/internal/status"
)

// board is one read of the store, in the order in which it is shown. Viewers
// share it, so it never changes.
type board struct {
	At       time.Time
	Groups   []*group
	Jobs     []job
	Leases   []lease
	Sessions []*session
	Damaged  []damage
}

const shortID = 8

type session struct {
	status.Session
	// Host and PID are printable, and empty if the session does not tell them.
	Host, PID string
	Leases    int
}

// ShortID is enough of the id to tell sessions apart at a glance. It is the end,
// since ZooKeeper's ids begin alike.
func (s *session) ShortID() string { return printable.Cell(s.ID[max(0, len(s.ID)-shortID):]) }

// Label is the host or, failing that, the id.
func (s *session) Label() string {
	if s.Host == "" {
		return s.ShortID()
	}
	return s.Host
}

type lease struct {
	status.Lease
	Holder *session
}

type job struct {
	status.Job
	IsOverdue bool
}

// Troubled says that the job needs a look.
func (j job) Troubled() bool {
	return j.IsOverdue || j.Outcome != nil && (*j.Outcome == calendar.Failed || *j.Outcome == calendar.Interrupted)
}

// Retry is the number of the last attempt, or 0 if that was the first.
func (j job) Retry() int {
	if j.Attempt == nil || *j.Attempt == 1 {
		return 0
	}
	return *j.Attempt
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

func newBoard(read status.Status, at time.Time) *board {
	b, byID := &board{At: at}, sessions{}
	for _, listed := range read.Sessions {
		byID[listed.ID] = &session{Session: listed, Host: field(listed.Metadata, "host"), PID: field(listed.Metadata, "pid")}
		b.Sessions = append(b.Sessions, byID[listed.ID])
	}
	slices.SortStableFunc(b.Sessions, compareSessions)

	holders := make(map[string]*session, len(read.Leases))
	for _, listed := range read.Leases {
		holder := byID.get(listed.Session)
		holder.Leases++
		holders[listed.Name] = holder
		b.Leases = append(b.Leases, lease{Lease: listed, Holder: holder})
	}
	isPartition := map[string]bool{}
	for _, listed := range read.Groups {
		g := newGroup(listed, holders, byID)
		b.Groups = append(b.Groups, g)
		for _, cell := range g.Cells {
			if cell.Owner != nil {
				isPartition[partitionName(g.Name, cell.Partition)] = true
			}
		}
	}
	for _, listed := range read.Jobs {
		b.Jobs = append(b.Jobs, job{Job: listed, IsOverdue: listed.Overdue(at)})
	}
	for _, name := range slices.Sorted(maps.Keys(read.Damaged)) {
		b.Damaged = append(b.Damaged, damage{Name: name, Cause: printable.Line(read.Damaged[name].Error())})
	}

	// What the grids already show must not push locks and elections off the first page.
	b.Leases = toFront(b.Leases, func(l lease) bool { return !isPartition[l.Name] })
	b.Groups = toFront(b.Groups, (*group).Troubled)
	b.Jobs = toFront(b.Jobs, job.Troubled)
	return b
}

// narrow keeps what has the text in its name, its host or its session's id, in
// either case, and the sessions that have a part in that.
func (b *board) narrow(text string) *board {
	if text == "" {
		return b
	}
	text = strings.ToLower(text)
	has := func(name string) bool { return strings.Contains(strings.ToLower(name), text) }
	// A short text would be found in many ids by chance.
	isNamed := func(s *session) bool { return has(s.Host) || len(text) >= shortID && has(s.ID) }

	involved := map[*session]bool{}
	narrowed := &board{At: b.At}
	narrowed.Leases = where(b.Leases, func(l lease) bool { return has(l.Name) || isNamed(l.Holder) })
	for _, l := range narrowed.Leases {
		involved[l.Holder] = true
	}
	narrowed.Groups = where(b.Groups, func(g *group) bool {
		if !has(g.Name) && !strings.HasPrefix(text, strings.ToLower(g.Name)+".") {
			return slices.ContainsFunc(g.Owners, func(o *owner) bool { return isNamed(o.Session) })
		}
		for _, o := range g.Owners {
			involved[o.Session] = true
		}
		return true
	})
	narrowed.Jobs = where(b.Jobs, func(j job) bool { return has(j.Name) || j.Host != nil && has(*j.Host) })
	narrowed.Sessions = where(b.Sessions, func(s *session) bool { return involved[s] || isNamed(s) })
	narrowed.Damaged = where(b.Damaged, func(d damage) bool { return has(d.Name) })
	return narrowed
}

// Unowned counts the partitions that nobody holds.
func (b *board) Unowned() (count int) {
	for _, g := range b.Groups {
		count += len(g.Unowned)
	}
	return count
}

// TroubledJobs counts the jobs that need a look.
func (b *board) TroubledJobs() int { return len(where(b.Jobs, job.Troubled)) }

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
