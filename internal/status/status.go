// Package status says who holds what in a store, as a value and as text or JSON.
package status

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

// Status is a store's contents, each list sorted. Its JSON form is fixed.
type Status struct {
	Leases   []Lease   `json:"leases"`
	Sessions []Session `json:"sessions"`
	Groups   []Group   `json:"groups"`
	Jobs     []Job     `json:"jobs"`
	// Damaged has the names whose records cannot be understood.
	Damaged map[string]error `json:"-"`
}

// Lease is a held lease.
type Lease struct {
	Name    string `json:"name"`
	Token   int64  `json:"token"`
	Session string `json:"session"`
	// RemainingMillis is nil if the store cannot tell.
	RemainingMillis *int64            `json:"remainingMillis"`
	Metadata        map[string]string `json:"metadata"`
}

// Session is a live session.
type Session struct {
	ID              string            `json:"id"`
	RemainingMillis *int64            `json:"remainingMillis"`
	Metadata        map[string]string `json:"metadata"`
}

// Read lists the store. A name narrows the result to that lease or job, that group and
// its partitions, and the sessions that have a part in them.
func Read(ctx context.Context, store backend.Lister, name string) (Status, error) {
	listed, cutOff, err := list(ctx, store, name)
	if err != nil {
		return Status{}, err
	}
	s := Status{Leases: []Lease{}, Sessions: []Session{}, Jobs: []Job{}, Damaged: map[string]error{}}
	maps.Copy(s.Damaged, listed.Damaged)
	maps.DeleteFunc(s.Damaged, func(lease string, _ error) bool { return !belongsTo(lease, name) })
	involved := map[string]bool{}
	for _, lease := range slices.SortedFunc(maps.Keys(listed.Holders), compareNames) {
		if holder := listed.Holders[lease]; belongsTo(lease, name) {
			involved[holder.Session] = true
			s.Leases = append(s.Leases, Lease{
				Name: lease, Token: holder.Token, Session: holder.Session,
				RemainingMillis: millis(holder.Remaining), Metadata: orEmpty(listed.Sessions[holder.Session].Metadata),
			})
		}
	}
	s.readJobs(listed.States, cutOff, name)
	s.Groups = readGroups(listed, name)
	for _, group := range s.Groups {
		for _, member := range group.Members {
			involved[member.Session] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(listed.Sessions)) {
		if info := listed.Sessions[id]; name == "" || involved[id] {
			s.Sessions = append(s.Sessions, Session{ID: id, RemainingMillis: millis(info.Remaining), Metadata: orEmpty(info.Metadata)})
		}
	}
	return s, nil
}

func belongsTo(lease, name string) bool {
	group, _, isPartition := cutNumber(lease, '.')
	return name == "" || lease == name || isPartition && group == name
}

// cutNumber splits a name such as "billing.3" or "billing@16".
func cutNumber(name string, separator byte) (base string, number int, ok bool) {
	at := strings.LastIndexByte(name, separator)
	if at < 0 {
		return name, -1, false
	}
	n, err := strconv.ParseUint(name[at+1:], 10, 31)
	if err != nil || strconv.FormatUint(n, 10) != name[at+1:] {
		return name, -1, false
	}
	return name[:at], int(n), true
}

// compareNames puts "billing.2" before "billing.10".
func compareNames(a, b string) int {
	baseA, numberA, _ := cutNumber(a, '.')
	baseB, numberB, _ := cutNumber(b, '.')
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
