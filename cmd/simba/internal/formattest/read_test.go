package formattest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// reader uses all that a frozen store has, through the public API.
type reader struct {
	contents
	client *simba.Client

	mu     sync.Mutex
	faults []error
}

// read returns every way in which the store differs from its contents.
func read(t *testing.T, url string, want contents, keepsNoTokens bool) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if want.Marked {
		url = withoutWait(t, url)
	}
	store, err := backend.Open(url)
	must(t, err)
	defer store.Close()
	client, err := simba.New(store, simba.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	defer client.Close()

	r := &reader{contents: want, client: client}
	if !keepsNoTokens {
		r.readLastTokens(ctx, store)
	}
	r.takeFreeLeases(ctx)
	r.respectSurvivor(ctx)
	r.respectQueues(ctx)
	r.list(ctx, store.(backend.Lister))
	r.readHistories(ctx)
	for name, last := range r.Jobs {
		r.resumeJob(ctx, name, last)
	}
	return errors.Join(append(r.faults, ctx.Err())...)
}

func (r *reader) fault(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = append(r.faults, err)
}

func (r *reader) same(what string, got, want any) {
	if diff := cmp.Diff(want, got); diff != "" {
		r.fault(fmt.Errorf("%s (-want +got):\n%s", what, diff))
	}
}

// readLastTokens asks the store for them. A claim would not show a lost one, since
// its token comes from the clock.
func (r *reader) readLastTokens(ctx context.Context, store backend.Backend) {
	for name, free := range r.Free {
		stored := simba.StoredName(name)
		observed, err := store.Holders(ctx, backend.HoldersRequest{Names: []string{stored}, LastTokens: true})
		r.fault(err)
		r.same("the token of "+name, observed.LastTokens[stored], free.Token)
	}
}

func (r *reader) takeFreeLeases(ctx context.Context) {
	locks := maps.Clone(r.Free)
	for name, partitions := range r.Abandoned {
		// A member that is gone must not be given a share.
		running, stop := context.WithCancel(ctx)
		resumed := make(chan struct{}, partitions)
		go func() {
			defer stop()
			for range partitions {
				select {
				case <-resumed:
				case <-running.Done():
				}
			}
		}()
		r.fault(unlessCancelled(r.client.Group(name, partitions).Run(running, func(ctx context.Context, term *simba.Term, _ int) error {
			r.fault(r.resume(ctx, term))
			resumed <- struct{}{}
			return nil
		})))
		stop()
		for partition := range partitions {
			delete(locks, name+"."+strconv.Itoa(partition))
		}
	}
	for name := range locks {
		r.fault(r.client.Lock(name).Do(ctx, r.resume))
	}
}

// resume checks that the term carries on from the frozen one.
func (r *reader) resume(ctx context.Context, term *simba.Term) error {
	last := r.Free[term.Name()]
	if term.Token() <= last.Token {
		r.fault(fmt.Errorf("the token of %s fell from %d to %d", term.Name(), last.Token, term.Token()))
	}
	for _, want := range [][]byte{last.Checkpoint, []byte("newer")} {
		value, found, err := term.LastCheckpoint(ctx)
		r.same("the checkpoint of "+term.Name(), []any{string(value), found}, []any{string(want), want != nil})
		if err := errors.Join(err, term.Checkpoint(ctx, []byte("newer"))); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) respectSurvivor(ctx context.Context) {
	for name, token := range r.Survivor.Tokens {
		holder, _, err := r.client.Election(name).Leader(ctx)
		r.fault(err)
		holder.Since = time.Time{} // The writer was not told it.
		r.same("the holder of "+name, holder, simba.Holder{Session: r.Survivor.Session, Token: token, Metadata: r.Survivor.Metadata})
		err = r.client.Lock(name).Do(ctx, func(context.Context, *simba.Term) error { return nil }, simba.MaxWait(0))
		if !errors.Is(err, simba.ErrHeld) {
			r.fault(errors.Join(fmt.Errorf("%s was not refused as held", name), err))
		}
	}
}

func (r *reader) respectQueues(ctx context.Context) {
	for name, want := range r.Survivor.Shares {
		holders, waiters, err := r.client.Lock(name).Holders(ctx)
		r.fault(err)
		var tokens []int64
		for _, holder := range holders {
			tokens = append(tokens, holder.Token)
		}
		for i := range waiters {
			waiters[i].Waited = 0
		}
		r.same("the shares of "+name, tokens, want.Tokens)
		r.same("the waiters for "+name, waiters, []simba.Waiter{{Session: r.Survivor.Session, Metadata: r.Survivor.Metadata}})
		_, err = r.client.Semaphore(name, 9).TryAcquire(ctx)
		mismatch, _ := errors.AsType[*simba.LimitError](err)
		r.same("the limit of "+name, mismatch, &simba.LimitError{Name: name, Limit: 9, InUse: want.Limit})
	}
}

func (r *reader) readHistories(ctx context.Context) {
	for name, want := range r.Histories {
		history, err := r.client.Job(name).History(ctx)
		r.fault(err)
		r.same("the history of "+name, history, want)
	}
}

// list checks what "simba status" shows.
func (r *reader) list(ctx context.Context, store backend.Lister) {
	listed, err := status.Read(ctx, store, "")
	r.fault(errors.Join(append(slices.Collect(maps.Values(listed.Damaged)), err)...))
	tokens, groups, jobs := map[string]int64{}, map[string]int{}, map[string]lastRun{}
	for _, lease := range listed.Leases {
		if lease.Session == r.Survivor.Session && !lease.Holders[0].Shared {
			tokens[lease.Name] = lease.Token
		}
	}
	for _, group := range listed.Groups {
		if len(group.Members) > 0 && group.Members[0].Session == r.Survivor.Session {
			groups[group.Name], _ = group.Count()
		}
	}
	var drained []string
	var paused map[string]string
	for _, host := range listed.DrainedHosts {
		drained = append(drained, host.Host)
	}
	for _, job := range listed.Jobs {
		if job.Pause != nil {
			paused = map[string]string{job.Name: job.Pause.Reason}
		}
		if job.LastTick != nil {
			jobs[job.Name] = lastRun{Tick: *job.LastTick, Attempt: *job.Attempt, Outcome: string(*job.Outcome), Host: *job.Host}
		}
	}
	r.same("the listed leases", tokens, r.Survivor.Tokens)
	r.same("the listed groups", groups, r.Survivor.Groups)
	r.same("the listed jobs", jobs, r.Jobs)
	r.same("the listed pauses", paused, r.Paused)
	r.same("the drained hosts", drained, r.Drained)
}

// resumeJob also demands the next tick, since a job that has lost its record runs
// no past tick either.
func (r *reader) resumeJob(ctx context.Context, name string, last lastRun) {
	ran, lastSuccess := r.lead(ctx, name, ticks{last.Tick})
	r.same("the runs of the recorded tick of "+name, ran, []simba.Tick(nil))
	r.same("whether "+name+" has ever succeeded", !lastSuccess.IsZero(), last.Outcome == "completed")

	next := last.Tick.Add(24 * time.Hour)
	if r.Marked {
		next = time.Now().UTC().Truncate(time.Millisecond) // An earlier one might have run, for all that a copy can tell.
	}
	ran, _ = r.lead(ctx, name, ticks{last.Tick, next})
	r.same("the runs of the next tick of "+name, ran, []simba.Tick{{Time: next, Attempt: 1}})
}

// lead follows a calendar until nothing more is due.
func (r *reader) lead(ctx context.Context, name string, calendar ticks) (ran []simba.Tick, lastSuccess time.Time) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	idle := make(chan time.Time, 1)
	defer r.client.Subscribe(func(e simba.Event) {
		if e.Name != name || ctx.Err() != nil {
			return
		}
		switch e.Type {
		case simba.EventTickScheduled, simba.EventScheduleFailed:
			r.fault(e.Err)
			idle <- e.LastSuccess
			stop()
		}
	})()
	schedule := simba.OnCalendar(calendar).WithCatchUp(forEver)
	r.fault(unlessCancelled(r.client.Election(name).Schedule(ctx, schedule, func(ctx context.Context, _ *simba.Term) error {
		tick, _ := simba.TickFrom(ctx)
		ran = append(ran, tick)
		return nil
	})))
	select {
	case lastSuccess = <-idle:
	default:
	}
	return ran, lastSuccess
}

func unlessCancelled(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
