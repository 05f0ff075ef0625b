package simba

import (
	"cmp"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
)

// SessionState is how a client stands with the store.
type SessionState string

// The states of a session.
const (
	// SessionOpening means that there is no session, and one is being opened.
	SessionOpening SessionState = "opening"
	// SessionLive means that the latest keep-alive was confirmed.
	SessionLive SessionState = "live"
	// SessionSuspended means that a keep-alive failed, but terms are still valid.
	SessionSuspended SessionState = "suspended"
	// SessionClosed means that the client has been closed.
	SessionClosed SessionState = "closed"
)

var sessionStates = [...]SessionState{
	engine.Opening: SessionOpening, engine.Live: SessionLive, engine.Suspended: SessionSuspended, engine.Closed: SessionClosed,
}

// Status is what a client is doing in an election or a group.
type Status string

// The statuses.
const (
	// StatusCandidate means that it contends, and holds nothing.
	StatusCandidate Status = "candidate"
	// StatusLeader means that it holds the name, or some partition.
	StatusLeader Status = "leader"
	// StatusHandover means that it waits for the work of a term that is over or draining.
	StatusHandover Status = "handover"
	// StatusCooldown means that it has stepped down, and does not contend yet.
	StatusCooldown Status = "cooldown"
)

var statuses = [...]Status{
	engine.Candidate: StatusCandidate, engine.Leader: StatusLeader, engine.Handover: StatusHandover, engine.Cooldown: StatusCooldown,
}

// Snapshot is a client's own view of itself at one instant.
type Snapshot struct {
	Session SessionSnapshot
	// Elections and Groups are those that run or are draining, sorted by name.
	Elections []ElectionSnapshot
	Groups    []GroupSnapshot
	// Locks has up to 100 of the LocksHeld, the oldest first.
	Locks     []LockSnapshot
	LocksHeld int
	// Drained says that the client has heard of [Client.Drain] for its host.
	Drained bool
	// DroppedEvents counts the events that found a listener's queue full.
	DroppedEvents uint64
}

// SessionSnapshot is the session's part of a [Snapshot].
type SessionSnapshot struct {
	// ID is empty while there is no session.
	ID    string
	State SessionState
	// ValidFor is how long terms stay valid without another keep-alive.
	ValidFor time.Duration
	// NotLiveFor is how long the state has been other than live.
	NotLiveFor time.Duration
	// Healthy is false once that is longer than a lease duration. A client that
	// leads nothing can be healthy.
	Healthy bool
	// Err is the latest reason why the state is not live, if one is known.
	Err error
	// Recovery is set while the store grants nothing because it may have lost writes.
	// The client is healthy meanwhile.
	Recovery backend.Recovery
}

// ElectionSnapshot is an election's part of a [Snapshot].
type ElectionSnapshot struct {
	Name   string
	Status Status
	// Token and Remaining are zero unless there is a valid term.
	Token     int64
	Remaining time.Duration
	// Unhealthy is set from when [WithHealthCheck] made the node step down until it stands again.
	Unhealthy error
}

// LockSnapshot is a lock that the client holds.
type LockSnapshot struct {
	Name   string
	Token  int64
	Shared bool
}

const maxListedLocks = 100

// GroupSnapshot is a group's part of a [Snapshot].
type GroupSnapshot struct {
	Name       string
	Status     Status
	Partitions int
	// Members has the ids of the sessions that were last seen in the group.
	Members []string
	// Held has the partitions for which there is a valid term, in order.
	Held []PartitionSnapshot
	// Unhealthy is as for an election.
	Unhealthy error
}

// PartitionSnapshot is a partition that the client holds.
type PartitionSnapshot struct {
	Partition int
	Token     int64
	// Leaving says that its work is finishing or draining.
	Leaving bool
}

// Snapshot describes the client without calling the store.
func (c *Client) Snapshot() (s Snapshot) {
	var (
		session   engine.SessionView
		roles     []engine.RoleView
		unhealthy = map[*engine.Role]error{}
	)
	c.step(func() {
		session, roles, s.LocksHeld = c.engine.Session(), c.engine.Roles(), c.engine.LocksHeld()
		for _, t := range c.engine.LockTerms(maxListedLocks) {
			s.Locks = append(s.Locks, LockSnapshot{Name: t.Name, Token: t.Token, Shared: t.Shared})
		}
		for _, view := range roles {
			if err := view.Role.Runner.(*role).duty.unhealthy; err != nil && view.Status != engine.Candidate {
				unhealthy[view.Role] = err
			}
		}
	})
	s.DroppedEvents, s.Drained = c.events.dropped.Load(), session.Drained
	s.Session = SessionSnapshot{
		ID: session.ID, State: sessionStates[session.State], ValidFor: session.ValidFor,
		NotLiveFor: session.NotLiveFor, Healthy: session.NotLiveFor <= c.settings.timing.Lease, Err: session.Err,
		Recovery: session.Recovery,
	}
	// A role that was started again may still be draining: show the older one.
	identity := func(a, b engine.RoleView) int {
		return cmp.Or(cmp.Compare(a.Role.Name, b.Role.Name), cmp.Compare(a.Role.Kind, b.Role.Kind))
	}
	slices.SortStableFunc(roles, identity)
	for _, view := range slices.CompactFunc(roles, func(a, b engine.RoleView) bool { return identity(a, b) == 0 }) {
		if view.Role.Kind == engine.Group {
			s.Groups = append(s.Groups, groupSnapshot(view, unhealthy[view.Role]))
			continue
		}
		election := ElectionSnapshot{Name: view.Role.Name, Status: statuses[view.Status], Unhealthy: unhealthy[view.Role]}
		if len(view.Terms) > 0 {
			election.Token, election.Remaining = view.Terms[0].Token, session.ValidFor
		}
		s.Elections = append(s.Elections, election)
	}
	return s
}

func groupSnapshot(view engine.RoleView, unhealthy error) GroupSnapshot {
	group := GroupSnapshot{Name: view.Role.Name, Status: statuses[view.Status], Partitions: view.Role.Partitions, Members: view.Members, Unhealthy: unhealthy}
	for i, t := range view.Terms {
		group.Held = append(group.Held, PartitionSnapshot{Partition: t.Partition(), Token: t.Token, Leaving: view.Leaving[i]})
	}
	return group
}
