package sqlstore

import (
	"context"
	"sync"
	"time"
)

const (
	sweepInterval = time.Minute
	sweepLimit    = ` LIMIT 256`
)

// sweepIsDue says yes to one caller in each interval.
func (s *Store) sweepIsDue() bool {
	last := s.lastSweep.Load()
	return (last == nil || time.Since(*last) >= sweepInterval) && s.lastSweep.CompareAndSwap(last, new(time.Now()))
}

// sweep deletes some expired sessions, and memberships whose sessions are gone.
// Nothing depends on it but the size of the tables.
func (s *Session) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.remaining()/4)
	defer cancel()
	for _, step := range []struct{ find, remove string }{
		{`SELECT session_id FROM simba_session WHERE expires_at <= {now}` + sweepLimit, s.store.dialect.Bury},
		{
			`SELECT DISTINCT session_id FROM simba_member m
				WHERE NOT EXISTS (SELECT 1 FROM simba_session s WHERE s.session_id = m.session_id)` + sweepLimit,
			`DELETE FROM simba_member WHERE session_id {in}`,
		},
	} {
		ids, err := Query(ctx, s.store.db, oneColumn[string], step.find)
		if len(ids) > 0 {
			_, err = s.store.db.Exec(ctx, step.remove, ids)
		}
		if err != nil {
			s.log.DebugContext(ctx, "expired sessions were not swept", "error", err)
			return
		}
	}
}

// background runs one task at a time, until it is stopped.
type background struct {
	mu      sync.Mutex
	stopped bool
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (b *background) start(task func(context.Context)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped {
		return
	}
	if b.cancel != nil {
		b.cancel()
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.cancel = cancel
	b.running.Go(func() { task(ctx) })
}

func (b *background) stop() {
	b.mu.Lock()
	b.stopped = true
	if b.cancel != nil {
		b.cancel()
	}
	b.mu.Unlock()
	b.running.Wait()
}
