package statuspage

import (
	"slices"
	"strings"

	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// narrow keeps what has the text in its name, its host or its session's id, in either case,
// or as its pid, and the sessions that have a part in that.
func (b *board) narrow(text string) *board {
	if text == "" {
		return b
	}
	text = strings.ToLower(text)
	has := func(name string) bool { return strings.Contains(strings.ToLower(name), text) }
	// A short text would be found in many ids by chance.
	isNamed := func(s *session) bool {
		return s != nil && (has(s.Host) || s.PID == strings.TrimPrefix(text, "pid ") || len(text) >= shortID && has(s.ID))
	}
	involved, shown := map[*session]bool{}, map[string]bool{}
	narrowed := &board{At: b.At, Recovery: b.Recovery, IsEmpty: b.IsEmpty}
	narrowed.Leases = where(b.Leases, func(l lease) bool {
		return has(l.Name) || isNamed(l.Holder) || slices.ContainsFunc(l.Waiters, func(w waiter) bool { return isNamed(w.Session) })
	})
	for _, l := range narrowed.Leases {
		involved[l.Holder], shown[l.Name] = true, true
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
	narrowed.Jobs = where(b.Jobs, func(j job) bool {
		return has(j.Name) || shown[j.Name] || j.Latest() != nil && j.Latest().Host != nil && has(*j.Latest().Host)
	})
	narrowed.Elections = where(b.Elections, func(e election) bool { return has(e.Name) || isNamed(e.LedBy) || slices.ContainsFunc(e.Nodes, isNamed) })
	narrowed.Sessions = where(b.Sessions, func(s *session) bool { return involved[s] || isNamed(s) })
	narrowed.Damaged = where(b.Damaged, func(d damage) bool { return has(d.Name) })
	narrowed.DrainedHosts = where(b.DrainedHosts, func(d status.DrainedHost) bool { return has(d.Host) })
	narrowed.Troubles = where(b.Troubles, func(t status.Trouble) bool { return has(t.Name) || shown[t.Name] })
	narrowed.Hidden = len(b.Troubles) - len(narrowed.Troubles)
	return narrowed
}

// only keeps one job, election or group.
func (b *board) only(name string) *board {
	return &board{
		At: b.At, Recovery: b.Recovery,
		Troubles:  where(b.Troubles, func(t status.Trouble) bool { return t.Operated == name }),
		Groups:    where(b.Groups, func(g *group) bool { return g.Name == name }),
		Jobs:      where(b.Jobs, func(j job) bool { return j.Operated == name }),
		Elections: where(b.Elections, func(e election) bool { return e.Name == name }),
	}
}
