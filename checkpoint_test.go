package simba_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

func calWantCheckpoint(t *testing.T, term *simba.LockTerm, want string) {
	t.Helper()
	value, found, err := term.LastCheckpoint(t.Context())
	if err != nil || !found || string(value) != want {
		t.Fatalf("got the checkpoint %.20q, %v, %v; want %.20q", value, found, err, want)
	}
}

func TestCheckpointSizes(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		held := mustAcquire(t, newNode(t, j.store), "job")
		_, found, err := held.LastCheckpoint(t.Context())
		calMust(t, err)
		wantEqual(t, "found", found, false)
		largest := strings.Repeat("\x00\xff", 32<<10)
		for _, value := range []string{"", largest} {
			calMust(t, held.Checkpoint(t.Context(), []byte(value)))
			calWantCheckpoint(t, held, value)
		}
		wantMessage(t, held.Checkpoint(t.Context(), []byte(largest+"!")), "over the limit")
		calWantCheckpoint(t, held, largest)
	})
}

func TestCheckpointDuringADrainReachesTheNextOwner(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = func(ctx context.Context, t *simba.Term) error {
			<-ctx.Done()
			return t.Checkpoint(t.Context(), []byte("row 7"))
		}
		_, leader := j.deploy(calMinutely)
		calUntil(5 * lease)
		calMust(t, leader.stop())
		calWantCheckpoint(t, mustAcquire(t, newNode(t, j.store), "job"), "row 7")
		wantEqual(t, "the run record, which is apart", j.record().Attempt, 1)
	})
}

func TestTheStoreRefusesTheCheckpointOfAnEndedTerm(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		deaf := newNode(t, j.store)
		old := mustAcquire(t, deaf, "job")
		calMust(t, old.Checkpoint(t.Context(), []byte("kept")))
		breakLease(t, j.store, old.Term)
		next := mustAcquire(t, newNode(t, j.store), "job")
		wantEqual(t, "the old term has not heard", old.Valid(), true)
		wantIs(t, old.Checkpoint(t.Context(), []byte("stale")), simba.ErrTermExpired)
		wantEqual(t, "writes that reached the store", deaf.link.Count("WriteState"), 2)
		wantEqual(t, "reason", old.Reason(), simba.ReasonTakenOver)
		_, _, err := old.LastCheckpoint(t.Context())
		wantIs(t, err, simba.ErrTermExpired)
		calWantCheckpoint(t, next, "kept")
	})
}

func TestADelayedCheckpointDoesNotReplaceANewerOne(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n := newNode(t, j.store)
		held := mustAcquire(t, n, "job")
		var landLate func() error
		n.link.Once("WriteState", func(land func() error) error {
			landLate = land
			return errStoreDown
		})
		wantIs(t, held.Checkpoint(t.Context(), []byte("older")), simba.ErrUnavailable)
		calMust(t, held.Checkpoint(t.Context(), []byte("newer")))
		wantEqual(t, "the late write was refused", landLate() != nil, true)
		calWantCheckpoint(t, held, "newer")
	})
}

func TestConcurrentCheckpointsDoNotEndTheTerm(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n := newNode(t, j.store)
		held := mustAcquire(t, n, "job")
		n.link.Once("WriteState", func(land func() error) error {
			time.Sleep(poll)
			return land()
		})
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				if err := held.Checkpoint(t.Context(), []byte("same")); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		calWantCheckpoint(t, held, "same")
	})
}

func TestADecoratorKeepsCheckpointsAndHints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := calStore{memory.New(), func(s backend.Session) backend.Session { return struct{ backend.Session }{s} }}
		holder, waiter := newNode(t, store), newNode(t, store)
		held := mustAcquire(t, holder, "job")
		calMust(t, held.Checkpoint(t.Context(), []byte("saved")))
		const holdFor = time.Minute + 123*time.Millisecond // no poll falls on it
		time.AfterFunc(holdFor, func() { _ = held.Close() })
		var next *simba.LockTerm
		wantEqual(t, "the wait", timed(func() { next = mustAcquire(t, waiter, "job") }), holdFor)
		saved, _, err := next.LastCheckpoint(t.Context())
		calMust(t, err)
		wantEqual(t, "the checkpoint", string(saved), "saved")
	})
}
