package statuspage

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

const (
	// minRest is the least time between the end of a read and the start of the next.
	minRest = time.Second
	// patience is how long a read may keep viewers waiting before they are told.
	patience = 2 * time.Second
)

// reading is what is known of the store.
type reading struct {
	// Board is from the last read that succeeded, and nil before the first.
	Board *board
	// Failure is why the last read failed, if it did.
	Failure string
	// Refused says that the store answered, and turned us away.
	Refused bool
	// status is what the board was made of.
	status *status.Status
	// Waited is how long a slow read has taken so far, if the page is served without it.
	Waited time.Duration
}

// source shares each read of the store among all viewers.
type source struct {
	read    func() (status.Status, error)
	log     *slog.Logger
	palette palette // only the read under way uses it

	mu        sync.Mutex
	last      reading
	restUntil time.Time
	began     time.Time
	done      chan struct{} // nil unless a read is under way
}

func newSource(ctx context.Context, config Config) *source {
	return &source{log: config.Log, palette: palette{}, read: func() (status.Status, error) {
		ctx, cancel := context.WithTimeout(ctx, config.Timeout)
		defer cancel()
		return status.Read(ctx, config.Store, "")
	}}
}

// latest returns in good time even if a driver overruns its context.
func (s *source) latest() reading { return s.within(patience) }

// outdate makes the next viewer read the store.
func (s *source) outdate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restUntil = time.Time{}
}

func (s *source) within(patience time.Duration) reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done == nil {
		if time.Now().Before(s.restUntil) {
			return s.last
		}
		s.began, s.done = time.Now(), make(chan struct{})
		go s.refresh()
	}

	done, giveUp := s.done, time.After(patience-time.Since(s.began))
	s.mu.Unlock()
	select {
	case <-done:
	case <-giveUp:
	}
	s.mu.Lock()

	latest := s.last
	if s.done == done {
		latest.Waited = time.Since(s.began)
	}
	return latest
}

func (s *source) refresh() {
	read, err := s.read()
	var next reading
	if err == nil {
		next.Board, next.status = newBoard(read, time.Now(), s.palette), &read
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	rest := minRest
	if err == nil {
		// Rest as long as the read took, so that the page keeps a large store busy half the time at most.
		rest = max(rest, time.Since(s.began))
	} else {
		next = reading{Board: s.last.Board, Failure: printable.Line(strings.TrimPrefix(err.Error(), "simba: ")), Refused: errors.Is(err, backend.ErrRefused)}
	}
	switch failed := s.last.Failure != ""; {
	case err != nil && !failed:
		s.log.Warn("the store cannot be read", "error", next.Failure)
	case err == nil && failed:
		s.log.Info("the store can be read again")
	}
	close(s.done)
	s.last, s.restUntil, s.done = next, time.Now().Add(rest), nil
}
