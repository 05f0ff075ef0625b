package simba_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

// burst is many hourly jobs on one node.
type burst struct {
	runs    atomic.Int64
	lastRun atomic.Int64 // in Unix nanoseconds
	cancel  context.CancelFunc
	all     sync.WaitGroup
}

func startBurst(t *testing.T, n *node, jobs int) *burst {
	hourly, err := cron.Parse("@hourly")
	wantIs(t, err, nil)
	ctx, cancel := context.WithCancel(t.Context())
	b := &burst{cancel: cancel}
	for i := range jobs {
		b.all.Go(func() {
			if err := n.Election(fmt.Sprint("tenant/", i)).Schedule(ctx, hourly, func(context.Context, *simba.Term) error {
				b.runs.Add(1)
				b.lastRun.Store(time.Now().UnixNano())
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
	}
	t.Cleanup(b.stop)
	return b
}

func (b *burst) stop() {
	b.cancel()
	b.all.Wait()
}

func sleepUntilTheHour(offset time.Duration) time.Time {
	tick := time.Now().Truncate(time.Hour).Add(time.Hour)
	time.Sleep(time.Until(tick.Add(offset)))
	return tick
}

func TestJobsThatAreDueAtOnceShareTheirCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs, roundTrip = 1000, 50 * time.Millisecond
		time.Sleep(59 * time.Minute)
		n := newNode(t, memory.New())
		n.link.Delay(roundTrip / 2)
		b := startBurst(t, n, jobs)
		tick := sleepUntilTheHour(-time.Second)
		calls := func() int { return n.link.Count("ReadState") + n.link.Count("WriteState") }
		before := calls()
		time.Sleep(time.Second + 2*roundTrip)
		wantEqual(t, "the wait for a free lock", timed(func() { mustAcquire(t, n, "free") }), roundTrip)
		time.Sleep(10 * time.Second)
		wantEqual(t, "the runs", b.runs.Load(), jobs)
		// Alone, each job would make five: for its record, its claim, its end, its summary and its history.
		if late := time.Unix(0, b.lastRun.Load()).Sub(tick); late > time.Second || calls()-before > 5*jobs/50 {
			t.Errorf("the last job started %v late, and all took %d calls", late, calls()-before)
		}
	})
}

func TestAStopAtAnyMomentOfABurstLosesNoTick(t *testing.T) {
	// The drain timeout is shorter than a round trip, and must not cut the records short.
	const jobs, roundTrip = 10, 1600 * time.Millisecond
	for after := time.Duration(0); after < 8*roundTrip; after += roundTrip / 3 {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(59 * time.Minute)
			store := memory.New()
			leader := newNode(t, store, simba.WithDrainTimeout(time.Second))
			first := startBurst(t, leader, jobs)
			sleepUntilTheHour(-10 * time.Second)
			leader.link.Delay(roundTrip / 2)
			second := startBurst(t, newNode(t, store), jobs)
			sleepUntilTheHour(after)
			first.stop()
			time.Sleep(time.Minute)
			wantEqual(t, fmt.Sprint("the runs, with a stop after ", after), first.runs.Load()+second.runs.Load(), jobs)
			listed, err := store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: names.RunSlot})
			wantIs(t, err, nil)
			for name, state := range listed.States {
				record, err := calendar.Decode(state.Value)
				wantIs(t, err, nil)
				wantEqual(t, fmt.Sprint("the outcome of ", name, " with a stop after ", after), record.Outcome, calendar.Completed)
			}
		})
	}
}

func TestOneStuckCheckpointDoesNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, memory.New())
		stuck, other := mustAcquire(t, n, "stuck"), mustAcquire(t, n, "other")
		n.link.Once("WriteState", func(func() error) error {
			time.Sleep(time.Minute)
			return errStoreDown
		})
		waiting := start(t, func(ctx context.Context) error { return stuck.Checkpoint(ctx, nil) })
		if took := timed(func() { wantIs(t, other.Checkpoint(t.Context(), nil), nil) }); took > time.Second {
			t.Errorf("the other took %v", took)
		}
		wantIs(t, waiting.wait(), simba.ErrUnavailable)
	})
}

func TestACheckpointThatIsRefusedInABatchEndsOnlyItsOwnTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		n := newNode(t, store)
		var held []*simba.LockTerm
		for i := range 4 {
			held = append(held, mustAcquire(t, n, fmt.Sprint("job", i)))
		}
		n.link.Delay(time.Millisecond)
		breakLease(t, store, held[2].Term)
		var writes []*running
		for _, term := range held {
			writes = append(writes, start(t, func(ctx context.Context) error { return term.Checkpoint(ctx, []byte(term.Name())) }))
		}
		for i, want := range []error{nil, nil, simba.ErrTermExpired, nil} {
			wantIs(t, writes[i].wait(), want)
			wantEqual(t, "whether the term is valid", held[i].Valid(), want == nil)
		}
		wantEqual(t, "the calls: a lone one, the batch, and the refused one again", n.link.Count("WriteState"), 3)
	})
}
