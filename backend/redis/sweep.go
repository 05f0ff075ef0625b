package redis

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/store/layout"
)

const (
	// A step scans this many pages of about a thousand keys, each in a call of its own.
	pagesPerStep = 4
	// stepTimeout is also how long other nodes keep away from a step that has begun.
	stepTimeout = 5 * time.Second
	// stepPause follows a step that deleted fewer than busyStep records, so that a
	// server full of other keys spends little of its time on a sweep.
	stepPause = 50 * time.Millisecond
	busyStep  = 100
	// maxRest limits the time between two passes, and maxIdle the time until a node
	// asks the store again whether a step is due.
	maxRest = time.Hour
	maxIdle = time.Minute
	// The step of a short-lived process is small, since it delays the exit.
	pagesOnClose       = 1
	closingStepTimeout = time.Second
)

// sweeper deletes the free records that the retention covers. The nodes that have one
// retention share the work: the store holds their position, and when a step is due.
type sweeper struct {
	*store
	key string

	mu sync.Mutex
	// next is when to ask the store again, and asked whether it ever was.
	next  time.Time
	asked bool
	// runner is the session whose goroutine sweeps. It closes done when it has ended.
	runner *session
	stop   context.CancelFunc
	done   chan struct{}
}

func newSweeper(s *store) *sweeper {
	w := &sweeper{store: s, key: layout.RedisSweep + s.retention.Prefix() + decimal(s.retention.Keep().Milliseconds()) + "}"}
	w.next = time.Now().Add(min(w.rest(), maxIdle))
	return w
}

// rest is the time between two passes over all keys.
func (w *sweeper) rest() time.Duration { return min(w.retention.Keep()/2, maxRest) }

// start follows a keep-alive. If it is time, it sweeps in the background until the
// pass is over, another node is at it, or the session is closed.
func (w *sweeper) start(s *session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runner != nil || s.client.Scratch || s.over.Load() || time.Now().Before(w.next) {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	w.runner, w.stop, w.done, w.asked = s, stop, done, true
	go func() {
		defer close(done)
		defer stop()
		wait := w.step(ctx, s, pagesPerStep)
		for ; wait <= stepPause && ctx.Err() == nil; wait = w.step(ctx, s, pagesPerStep) {
			_ = clock.Pause(ctx, wait)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.runner, w.next = nil, time.Now().Add(min(wait, maxIdle))
	}()
}

// finish follows the close of a session. It ends the session's sweep, or takes one step
// if this process has not lived long enough to take any, and the store has just answered.
func (w *sweeper) finish(ctx context.Context, s *session, reachable bool) {
	w.mu.Lock()
	running, stop, done := w.runner == s, w.stop, w.done
	owed := reachable && !w.asked && !s.client.Scratch
	w.asked = w.asked || owed
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, closingStepTimeout)
	defer cancel()
	if running {
		stop()
		select {
		case <-done:
		case <-ctx.Done():
		}
	} else if owed {
		w.step(ctx, s, pagesOnClose)
	}
}

// step returns the time until the next one. A failure harms nothing, so it is only logged.
func (w *sweeper) step(ctx context.Context, s *session, pages int) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	wait, err := w.sweepIfDue(ctx, s, pages)
	if err != nil {
		s.logger.Debug("could not delete old lease records", "error", err)
		return max(w.rest(), stepTimeout)
	}
	return wait
}

func (w *sweeper) sweepIfDue(ctx context.Context, s *session, pages int) (time.Duration, error) {
	millis := func(d time.Duration) string { return decimal(d.Milliseconds()) }
	begin := call{sweepBeginScript, []string{w.key}, []string{millis(stepTimeout), millis(max(w.rest(), stepTimeout))}}
	replies := w.send(ctx, w.client, identified, []call{begin})
	if err := firstError(replies); err != nil {
		return 0, err
	}
	values := replies[0].Values
	if len(values) == 0 {
		return 0, errBadReply
	}
	waitOrNow, err := parseMillis(values[0])
	if err != nil || len(values) == 1 {
		return waitOrNow, err
	}
	// On a deposed primary, the leases that are being renewed on the new one look expired.
	vouchAge, err := s.vouchFor(ctx, replies)
	if err != nil {
		return 0, err
	}
	at, deleted, err := w.sweep(ctx, parsePosition(values[1]), pages, time.UnixMilli((waitOrNow - vouchAge).Milliseconds()))
	if err != nil {
		return 0, err
	}
	var wait time.Duration
	if at == startOfPass {
		wait = w.rest()
	} else if deleted < busyStep {
		wait = stepPause
	}
	_, err = w.run(ctx, local, call{sweepSaveScript, []string{w.key}, []string{at.String(), millis(wait)}})
	return wait, err
}

// sweep goes through some pages, and deletes what was stale at a time of the store's clock.
func (w *sweeper) sweep(ctx context.Context, at position, pages int, now time.Time) (_ position, deleted int, _ error) {
	primaries, err := w.primaries(ctx)
	if err != nil {
		return at, 0, err
	}
	lowest, highest := w.retention.Tokens(now)
	bounds := []string{decimal(now.UnixMilli()), decimal(lowest), decimal(highest)}
	pattern := string(leaseKeys) + w.retention.Prefix() + "*"
	for page := 0; page < pages && at.primary < len(primaries); page++ {
		cursor, keys, err := w.scan(ctx, primaries[at.primary], sweepScanScript, slices.Concat(bounds, []string{at.cursor, pattern}))
		if err != nil {
			return at, 0, err
		}
		// The scripts test each record's token, so only the name is tested here, with a token
		// that is sure to pass.
		keys = slices.DeleteFunc(keys, func(key string) bool {
			name, isLease := leaseKeys.name(key)
			return !isLease || !w.retention.Deletes(name, lowest, now)
		})
		found, err := w.ask(ctx, sweepDeleteScript, keys, bounds...)
		if err != nil {
			return at, 0, err
		}
		deleted += len(slices.DeleteFunc(found, func(answer string) bool { return answer == "" }))
		if at.cursor = cursor; cursor == firstCursor {
			at.primary++
		}
	}
	if at.primary >= len(primaries) {
		at = startOfPass
	}
	return at, deleted, nil
}

// position is where a pass stands: at a cursor of SCAN, on one of [Scripting.Primaries].
type position struct {
	primary int
	cursor  string
}

var startOfPass = position{0, firstCursor}

func (p position) String() string { return strconv.Itoa(p.primary) + " " + p.cursor }

func parsePosition(text string) position {
	index, cursor, _ := strings.Cut(text, " ")
	primary, indexErr := strconv.ParseUint(index, 10, 16)
	if _, err := strconv.ParseUint(cursor, 10, 64); err != nil || indexErr != nil {
		return startOfPass
	}
	return position{int(primary), cursor}
}
