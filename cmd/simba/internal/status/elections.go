package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/journal"
)

// Election is a name that nodes stand for, or have stood for, be it a job's. Older nodes are seen only while they hold it.
type Election struct {
	Name string `json:"name"`
	// State is "led", "vacant" or, once it has lost all its nodes, "abandoned".
	State    string `json:"state"`
	Leader   *Node  `json:"leader"`
	Standbys []Node `json:"standbys"`
	// IsJob says that it has a schedule. LastFailure is that of work which is kept running.
	IsJob       bool           `json:"-"`
	LastFailure *Run           `json:"-"`
	Totals      journal.Totals `json:"-"`
}

// The states of an election.
const (
	Led       = "led"
	Vacant    = "vacant"
	Abandoned = "abandoned"
)

// Node is a session, as an operator knows it. Host and PID are empty if it does not tell them.
type Node struct {
	Session string `json:"session"`
	Host    string `json:"host"`
	PID     string `json:"pid"`
	Drained bool   `json:"drained,omitempty"`
	Late    bool   `json:"late,omitempty"`
}

// DrainedHost is a host that takes no work.
type DrainedHost struct {
	Host  string    `json:"host"`
	Since time.Time `json:"since"`
}

func (l *listing) node(session string) Node {
	info := l.Sessions[session]
	host := info.Metadata["host"]
	return Node{Session: session, Host: host, PID: info.Metadata["pid"], Drained: l.controls.IsDrained(host), Late: l.isLate(session)}
}

func (l *listing) standbys(name string) []Node {
	nodes := []Node{}
	for _, member := range l.standing[name] {
		if member.Session != l.Holders[name].Session {
			nodes = append(nodes, l.node(member.Session))
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Session, b.Session)) })
	return nodes
}

func readElections(l *listing, only string) (elections []Election) {
	known := slices.Collect(maps.Keys(l.standing))
	for name, s := range l.summaries {
		if s.Kind != journal.Once && s.Partitions == 0 && l.standing[name] == nil {
			known = append(known, name)
		}
	}
	slices.SortFunc(known, compareNames)
	for _, name := range known {
		if !belongsTo(name, only) {
			continue
		}
		s := l.summaries[name]
		e := Election{Name: name, State: Vacant, Standbys: l.standbys(name), IsJob: s.Kind == journal.Calendar || s.Kind == journal.Fixed, Totals: s.Totals}
		if holder, held := l.Holders[name]; held {
			e.State, e.Leader = Led, new(l.node(holder.Session))
		} else if len(e.Standbys) == 0 {
			e.State = Abandoned
		}
		if s.Kind == journal.Daemon && s.Last != nil {
			e.LastFailure = new(runOf(*s.Last))
		}
		elections = append(elections, e)
	}
	return elections
}

func readDrainedHosts(l *listing) (hosts []DrainedHost) {
	for _, c := range l.controls {
		if !c.DrainedAt.IsZero() {
			hosts = append(hosts, DrainedHost{Host: c.Host, Since: c.DrainedAt})
		}
	}
	slices.SortFunc(hosts, func(a, b DrainedHost) int { return cmp.Compare(a.Host, b.Host) })
	return hosts
}

// cannotStart has, for each job whose program is missing somewhere, the host of one such agent.
func (l *listing) cannotStart() map[string]string {
	hosts := map[string]string{}
	for lock, holder := range l.Holders {
		if job, ok := names.CutCannotStart(lock); ok {
			hosts[job] = l.node(holder.Session).Host
		}
	}
	return hosts
}
