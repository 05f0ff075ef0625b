package simbahttp

import (
	"slices"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/names"
)

const (
	up   = "UP"
	down = "DOWN"
)

// The store's error is left out: it can name hosts and accounts, and is logged.
type health struct {
	Status  string  `json:"status"`
	Details *status `json:"details,omitempty"`
}

type status struct {
	Session   session    `json:"session"`
	Elections []election `json:"elections"`
	Groups    []group    `json:"groups,omitempty"`
}

type session struct {
	ID               *string   `json:"id"`
	Status           string    `json:"status"`
	ValidForMillis   int64     `json:"validForMillis"`
	NotLiveForMillis int64     `json:"notLiveForMillis"`
	Recovery         *recovery `json:"recovery,omitempty"`
}

// recovery is there while the store grants nothing because it may have lost writes.
type recovery struct {
	Cause           string `json:"cause"`
	Explanation     string `json:"explanation"`
	RemainingMillis int64  `json:"remainingMillis"`
}

type election struct {
	Name            string `json:"name"`
	Kind            string `json:"kind"`
	Status          string `json:"status"`
	Token           int64  `json:"token"`
	RemainingMillis int64  `json:"remainingMillis"`
}

type group struct {
	Name       string `json:"name"`
	Status     string `json:"status"`
	Partitions int    `json:"partitions"`
	Held       int    `json:"held"`
	Members    int    `json:"members"`
}

func describe(s simba.Snapshot) status {
	out := status{Elections: listRoles(s, ""), Session: session{
		Status:           capitals(s.Session.State),
		ValidForMillis:   s.Session.ValidFor.Milliseconds(),
		NotLiveForMillis: s.Session.NotLiveFor.Milliseconds(),
	}}
	if s.Session.ID != "" {
		out.Session.ID = &s.Session.ID
	}
	if r := s.Session.Recovery; r.Remaining > 0 {
		out.Session.Recovery = &recovery{string(r.Cause), (&simba.RecoveringError{Recovery: r}).Error(), r.Remaining.Milliseconds()}
	}
	for _, g := range s.Groups {
		out.Groups = append(out.Groups, group{g.Name, capitals(g.Status), g.Partitions, len(g.Held), len(g.Members)})
	}
	return out
}

// listRoles has the elections, the partitions and the locks, as the JVM lists them. Of a large
// group it has the first partitions, and the one that is named.
func listRoles(s simba.Snapshot, named string) []election {
	roles := []election{}
	add := func(name string, kind simba.Kind, status simba.Status, token int64) {
		role := election{Name: name, Kind: capitals(kind), Status: capitals(status), Token: token}
		if token != 0 {
			role.RemainingMillis = s.Session.ValidFor.Milliseconds()
		}
		roles = append(roles, role)
	}
	for _, e := range s.Elections {
		add(e.Name, simba.KindElection, e.Status, e.Token)
	}
	namedGroup, namedPartition, _ := names.CutPartition(named)
	for _, g := range s.Groups {
		for partition := range g.Partitions {
			if partition < names.MaxListedPartitions || g.Name == namedGroup && partition == namedPartition {
				status, token := standingIn(g, partition)
				add(names.Partition(g.Name, partition), simba.KindGroup, status, token)
			}
		}
	}
	for _, l := range s.Locks {
		add(l.Name, simba.KindLock, simba.StatusLeader, l.Token)
	}
	return roles
}

func standingIn(g simba.GroupSnapshot, partition int) (simba.Status, int64) {
	at, held := slices.BinarySearchFunc(g.Held, partition, func(p simba.PartitionSnapshot, wanted int) int { return p.Partition - wanted })
	switch {
	case held && g.Held[at].Leaving:
		return simba.StatusHandover, g.Held[at].Token
	case held:
		return simba.StatusLeader, g.Held[at].Token
	case g.Status == simba.StatusCooldown:
		return simba.StatusCooldown, 0
	}
	return simba.StatusCandidate, 0
}
