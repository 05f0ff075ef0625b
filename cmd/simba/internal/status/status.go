// Package status says who holds what in a store, as a value and as text or JSON.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// Status is a store's contents, each list sorted. Its JSON form is fixed.
type Status struct {
	Leases       []Lease       `json:"leases"`
	Sessions     []Session     `json:"sessions"`
	Groups       []Group       `json:"groups"`
	Jobs         []Job         `json:"jobs"`
	Elections    []Election    `json:"elections,omitempty"`
	DrainedHosts []DrainedHost `json:"drainedHosts,omitempty"`
	Troubles     []Trouble     `json:"troubles,omitempty"`
	// Recovery is nil unless the store grants nothing now.
	Recovery *Recovery `json:"recovery,omitempty"`
	// Damaged has the names whose records cannot be understood.
	Damaged map[string]error `json:"-"`
}

// Recovery is the wait of a store that may have lost writes.
type Recovery struct {
	Cause           backend.RecoveryCause `json:"cause"`
	RemainingMillis int64                 `json:"remainingMillis"`
}

// Explain says why the store waits, and for how long.
func (r Recovery) Explain() string {
	refusal := backend.RecoveringError{Recovery: backend.Recovery{Cause: r.Cause, Remaining: time.Duration(r.RemainingMillis) * time.Millisecond}}
	return printable.Line(refusal.Error())
}

// Session is a live session.
type Session struct {
	ID              string            `json:"id"`
	RemainingMillis *int64            `json:"remainingMillis"`
	Metadata        map[string]string `json:"metadata"`
	// Late says that it has missed a renewal.
	Late bool `json:"late,omitempty"`
}

// Read lists the store. A name narrows the result to that lease or job, that group and
// its partitions, and the sessions that have a part in them.
func Read(ctx context.Context, store backend.Lister, name string) (Status, error) {
	read, err := list(ctx, store, name)
	if err != nil {
		return Status{}, err
	}
	listed := &read
	s := Status{Sessions: []Session{}, Jobs: []Job{}, Damaged: map[string]error{}}
	if r := listed.Recovery; r.Remaining > 0 {
		s.Recovery = &Recovery{Cause: r.Cause, RemainingMillis: r.Remaining.Milliseconds()}
	}
	maps.Copy(s.Damaged, listed.Damaged)
	maps.DeleteFunc(s.Damaged, func(lease string, _ error) bool { return !belongsTo(lease, name) })
	involved := map[string]bool{}
	s.Leases = readLeases(listed, name)
	for _, lease := range s.Leases {
		for _, holder := range lease.Holders {
			involved[holder.Session] = true
		}
		for _, waiter := range lease.Waiters {
			involved[waiter.Session] = true
		}
	}
	s.readJobs(listed, name)
	s.Elections, s.DrainedHosts = readElections(listed, name), readDrainedHosts(listed)
	for _, election := range s.Elections {
		for _, standby := range election.Standbys {
			involved[standby.Session] = true
		}
	}
	s.Groups = readGroups(listed, name)
	for _, group := range s.Groups {
		for _, member := range slices.Concat(group.Members, group.Waiting) {
			involved[member.Session] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(listed.Sessions)) {
		if info := listed.Sessions[id]; name == "" || involved[id] {
			s.Sessions = append(s.Sessions, Session{ID: id, RemainingMillis: millis(info.Remaining), Metadata: listed.metadata(id), Late: listed.isLate(id)})
		}
	}
	s.noteDamagedControls(listed, name)
	s.Troubles = s.findTroubles(listed, name)
	return s, nil
}

// noteDamagedControls names those of known jobs, since a damaged one does not say whose it is.
func (s *Status) noteDamagedControls(l *listing, only string) {
	for _, job := range s.Jobs {
		if err := l.controlOf(job.Operated).Damage; err != nil && belongsTo(job.Name, only) {
			s.Damaged[job.Operated] = fmt.Errorf("%w; the job counts as paused until `simba resume`", err)
		}
	}
}

func (l *listing) metadata(session string) map[string]string {
	return orEmpty(control.UsersMetadata(l.Sessions[session].Metadata))
}

func (l *listing) isLate(session string) bool { return control.IsLate(l.Sessions[session], l.at) }

// IsEmpty says that there is nothing to show but sessions and a recovery.
func (s Status) IsEmpty() bool {
	return len(s.Leases)+len(s.Groups)+len(s.Jobs)+len(s.Elections)+len(s.Damaged) == 0
}

func belongsTo(lease, name string) bool {
	group, _, isPartition := names.CutPartition(lease)
	return name == "" || lease == name || isPartition && group == name
}

// compareNames puts "billing.2" before "billing.10".
func compareNames(a, b string) int {
	baseA, numberA, _ := names.CutPartition(a)
	baseB, numberB, _ := names.CutPartition(b)
	return cmp.Or(cmp.Compare(baseA, baseB), cmp.Compare(numberA, numberB))
}

func millis(remaining time.Duration) *int64 {
	if remaining == 0 {
		return nil
	}
	return new(remaining.Milliseconds())
}

func orEmpty(metadata map[string]string) map[string]string {
	if metadata == nil {
		return map[string]string{}
	}
	return metadata
}
