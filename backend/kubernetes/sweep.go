package kubernetes

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/simba-go/simba/internal/names"
)

// sweepClaim is how long others leave a sweep to the client that began it, which may not live to end it.
const sweepClaim = 10 * time.Second

func (s *store) sweepInterval() time.Duration { return min(s.retention.Keep(), time.Minute) }

func (s *store) planSweep(marker *lease, after time.Duration) {
	at := s.api.clock.now().Add(after).UnixMilli()
	marker.Metadata.Annotations[nextSweepKey] = strconv.FormatInt(at, 10)
	s.nextSweep.Store(at)
}

// sweepIsDue distrusts a time that is too far ahead, which a wrong clock may have left.
func (s *store) sweepIsDue(planned int64) bool {
	left := time.UnixMilli(planned).Sub(s.api.clock.now())
	return left <= 0 || left > time.Hour
}

// sweepIfDue follows a look at the marker, by which all clients take turns.
func (s *session) sweepIfDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.sweeping != nil || s.client.Scratch || !s.sweepIsDue(s.nextSweep.Load()) {
		return
	}
	done := make(chan struct{})
	s.sweeping = done
	s.background.Go(func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		defer cancel()
		if err := s.sweepInTurn(ctx); err != nil && s.life.Err() == nil {
			s.logger.Debug("could not clean up Leases", "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sweeping = nil
	})
}

func (s *store) sweepInTurn(ctx context.Context) error {
	claimed := false
	plan := func(after time.Duration, onlyIfDue bool) error {
		return s.edit(ctx, s.place(kindMarker, ""), func(l *lease) (action, error) {
			if claimed = l.exists() && (!onlyIfDue || s.sweepIsDue(number(l.Metadata.Annotations[nextSweepKey]))); !claimed {
				return leave, nil
			}
			s.planSweep(l, after)
			return write, nil
		})
	}
	if err := plan(sweepClaim, true); err != nil || !claimed {
		return err
	}
	if err := s.sweep(ctx); err != nil {
		return err
	}
	return plan(s.sweepInterval(), false)
}

// sweep deletes dead sessions, what they left behind, and the Leases of names that nobody uses.
func (s *store) sweep(ctx context.Context) error {
	c := s.writersCensus()
	sessions, err := s.list(ctx, kindSession.selector())
	if err != nil {
		return err
	}
	if err := c.learnFrom(ctx, sessions.Items); err != nil {
		return err
	}
	rows, err := s.rows(ctx, kindLabel+" in ("+string(kindName)+","+string(kindGroups)+")", useLabel+" notin ("+useIdle+","+useKept+")")
	if err != nil {
		return err
	}
	if err := s.tidy(ctx, c, rows); err != nil {
		return err
	}
	idle, err := s.list(ctx, useLabel+"="+useIdle)
	if err != nil {
		return err
	}
	return forEach(ctx, idle.Items, func(ctx context.Context, _ int, l *lease) error {
		if !s.isUnused(l) {
			return nil
		}
		s.cache.drop(l.Metadata.Name)
		if err := s.remove(ctx, l.Metadata.Name, l.unchanged()); !errors.Is(err, errConflict) {
			return err
		}
		return nil
	})
}

// isUnused waits until every API server's clock is past the last token, so that the next one is higher.
// It waits after the last write too: a holder whose lease was broken would take a missing record for a loss of data.
func (s *store) isUnused(l *lease) bool {
	r, err := s.decode(l)
	if err != nil || r.use() != useIdle {
		return false
	}
	granted, _ := names.TimeOfToken(r.Token)
	before := l.read.earliest().Add(-s.retention.Keep() - s.clockSkew)
	return granted.Before(before) && l.Metadata.Created.Before(before) && l.writtenAt().Before(before)
}

// tidy takes from names and groups whatever belongs to sessions that are over.
func (s *store) tidy(ctx context.Context, c *census, rows []row) error {
	return forEach(ctx, rows, func(ctx context.Context, _ int, r row) error {
		if err := s.tidyOne(ctx, c, r); !isDamage(err) {
			return err
		}
		return nil
	})
}

func (s *store) tidyOne(ctx context.Context, c *census, listed row) error {
	if s.isShard(listed.object) {
		owner := idIn(listed.object)
		if err := c.learn(ctx, owner); err != nil || c.of(owner) != nil {
			return err
		}
		return s.erase(ctx, place{kindGroups, listed.object})
	}
	if r := listed.record(""); r != nil {
		if err := c.prune(ctx, r); err != nil || r.Holder != nil {
			return err
		}
	}
	return s.changeAt(ctx, place{kindName, listed.object}, func(r *record) error { return c.prune(ctx, r) })
}
