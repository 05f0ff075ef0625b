package simbatest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	racers = 8
	rounds = 40
	// standstillWrites with no time passing end a race in virtual time, which busy writers keep still.
	standstillWrites = 200_000
)

// raceInRounds lets writers go together, and looks when all are done. It finds a
// gap as wide as a round trip. Every other round is a race to create the key.
func (r *resource) raceInRounds() {
	for round := 0; round < rounds && r.err == nil; round++ {
		contested := r
		if round%2 == 1 {
			contested = newResource(r.ctx, r.store)
		}
		r.fail(contested.raceOnce())
	}
}

func (r *resource) raceOnce() error {
	order := rand.Perm(racers)
	r.together(func(racer int) error {
		_, err := r.writeToken(r.token + 1 + int64(order[racer]))
		return err
	})
	r.token += racers
	r.value = strconv.FormatInt(r.token, 10)
	r.verify()
	return r.err
}

// raceFreely keeps writers busy with rising tokens. It finds a gap so narrow that
// only a preemption opens it.
func (r *resource) raceFreely(d time.Duration) {
	if r.err != nil {
		return
	}
	var (
		drawn, highest, lastLook atomic.Int64
		over                     atomic.Bool
		start                    = time.Now()
	)
	r.together(func(int) error {
		defer over.Store(true)
		for !over.Load() {
			write, elapsed := drawn.Add(1), time.Since(start)
			if elapsed >= d || write%standstillWrites == 0 && lastLook.Swap(int64(elapsed)) == int64(elapsed) {
				return nil
			}
			token := r.token + write
			accepted, err := r.writeToken(token)
			for seen := highest.Load(); accepted && seen < token; seen = highest.Load() {
				highest.CompareAndSwap(seen, token)
			}
			if err != nil {
				return err
			}
			if err := r.holdsAtLeast(highest.Load()); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeToken writes the token as the value too, so that a stale value shows.
func (r *resource) writeToken(token int64) (bool, error) {
	accepted, err := r.store.Write(r.ctx, r.key, token, strconv.FormatInt(token, 10))
	if err != nil {
		return false, fmt.Errorf("writing with token %d among other writers: %w", token, err)
	}
	return accepted, nil
}

func (r *resource) holdsAtLeast(accepted int64) error {
	value, token, err := r.store.Read(r.ctx, r.key)
	if err != nil {
		return fmt.Errorf("reading among writers: %w", err)
	}
	if writer, _ := strconv.ParseInt(value, 10, 64); min(writer, token) < accepted {
		return fmt.Errorf("the key holds %q with token %d, after token %d was accepted", value, token, accepted)
	}
	return nil
}

func (r *resource) together(race func(racer int) error) {
	var (
		errs    [racers]error
		running sync.WaitGroup
		start   = make(chan struct{})
	)
	for racer := range racers {
		running.Go(func() {
			<-start
			errs[racer] = race(racer)
		})
	}
	close(start)
	running.Wait()
	r.fail(cmp.Or(errs[:]...))
}
