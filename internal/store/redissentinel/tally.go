package redissentinel

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
)

// ErrOutvoted says that the server in question has been replaced.
var ErrOutvoted = errors.New("a majority of the Sentinels name another server as the primary")

// tally counts the Sentinels that name one server.
type tally struct {
	runID string
	size  int
	views map[string]view // by the Sentinel's id
	err   error           // the first failure to ask one
	// failures counts the Sentinels that could not be asked, and refusals those of them
	// that turned the account down.
	failures, refusals int
}

func newTally(runID string, size int) *tally {
	return &tally{runID: runID, size: size, views: map[string]view{}}
}

func (t *tally) add(v view) {
	if v.err != nil {
		t.failures++
		if redis.IsAuthError(v.err) || redis.IsPermissionError(v.err) {
			t.refusals++
		}
		if t.err == nil {
			t.err = fmt.Errorf("%s: %w", v.addr, v.err)
		}
		return
	}
	t.views[v.id] = v
	t.size = max(t.size, len(v.peers)+1, len(t.views))
}

func (t *tally) needed() int { return t.size/2 + 1 }

func (t *tally) count(agrees func(view) bool) (n int) {
	for _, v := range t.views {
		if agrees(v) {
			n++
		}
	}
	return n
}

// naming counts the Sentinels that have named a server.
func (t *tally) naming(runID string) int {
	return t.count(func(v view) bool { return v.primary == runID })
}

// majority says whether there is one, and the age of the oldest second-hand report that it needs.
func (t *tally) majority(maxAge time.Duration) (age time.Duration, enough bool) {
	direct := t.naming(t.runID)
	if direct >= t.needed() {
		return 0, true
	}
	if direct < len(t.views) {
		return 0, false // A failover is under way, and what was heard may be out of date.
	}
	// Count the peers of one Sentinel at a time, so that none is counted twice.
	for _, v := range t.views {
		if ages := t.agesAt(v, maxAge); len(ages) >= t.needed() {
			if oldest := ages[t.needed()-1]; !enough || oldest < age {
				age, enough = oldest, true
			}
		}
	}
	return age, enough
}

// agesAt gives, in rising order, the age of the latest message from a Sentinel and from
// each of its peers. That is 0 for those that have answered, and leaves out any above maxAge.
func (t *tally) agesAt(v view, maxAge time.Duration) []time.Duration {
	ages := []time.Duration{0}
	for _, p := range v.peers {
		if _, answered := t.views[p.id]; answered {
			ages = append(ages, 0)
		} else if p.silence >= 0 && p.silence <= maxAge {
			ages = append(ages, max(p.silence, time.Millisecond))
		}
	}
	slices.Sort(ages)
	return ages
}

func (t *tally) outvoted() bool {
	return t.count(func(v view) bool { return v.primary != t.runID && v.primary != "" && t.naming(v.primary) >= t.needed() }) > 0
}

// likeliest is the zero value while no Sentinel has answered.
func (t *tally) likeliest() (best Primary) {
	for _, v := range t.views {
		agreed := t.count(func(other view) bool { return other.primaryAddr == v.primaryAddr }) >= t.needed()
		if best.Addr == "" || agreed && !best.Agreed || agreed == best.Agreed && v.epoch > best.Epoch {
			best = Primary{v.primaryAddr, v.epoch, agreed}
		}
	}
	return best
}

func (t *tally) failure() error {
	err := fmt.Errorf("%d of the %d Sentinels name this server as the primary, and a majority must", t.naming(t.runID), t.size)
	if len(t.views) == 0 {
		err = errors.New("no Sentinel has said which server is the primary")
	}
	if t.err != nil {
		err = fmt.Errorf("%w (%w)", err, t.err)
	}
	if t.refusals > max(t.size, t.failures)/2 { // No majority will answer until the account is mended.
		return backend.Refused(err)
	}
	return err
}
