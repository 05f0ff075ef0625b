package simba_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

// calEpoch is where virtual time starts.
var calEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// calJob is the job "job" on one store, and the runs that any node began.
type calJob struct {
	t     *testing.T
	store backend.Backend
	// work is what a run does, if anything.
	work simba.Work

	mu   sync.Mutex
	runs []calRun
}

type calRun struct {
	simba.Tick
	name string
	at   time.Time
}

func calTest(t *testing.T, test func(*testing.T, *calJob)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, &calJob{t: t, store: memory.New()}) })
}

func (j *calJob) run(ctx context.Context, t *simba.Term) error {
	tick, _ := simba.TickFrom(ctx)
	j.mu.Lock()
	j.runs = append(j.runs, calRun{tick, t.Name(), time.Now()})
	j.mu.Unlock()
	if j.work == nil {
		return nil
	}
	return j.work(ctx, t)
}

// deploy starts a node that follows the schedule.
func (j *calJob) deploy(schedule simba.Schedule, opts ...simba.Option) (*node, *running) {
	n := newNode(j.t, j.store, opts...)
	return n, start(j.t, func(ctx context.Context) error { return n.Election("job").Schedule(ctx, schedule, j.run) })
}

func (j *calJob) all() []calRun {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.runs
}

func (j *calJob) want(what, want string, describe func(calRun) string) {
	j.t.Helper()
	var got []string
	for _, run := range j.all() {
		got = append(got, describe(run))
	}
	wantEqual(j.t, what, strings.Join(got, " "), want)
}

// wantTicks takes times since the epoch, with "#N" for an attempt after the first.
func (j *calJob) wantTicks(want string) {
	j.t.Helper()
	j.want("ticks", want, func(run calRun) string {
		return strings.TrimSuffix(fmt.Sprintf("%v#%d", run.Time.Sub(calEpoch), run.Attempt), "#1")
	})
}

func (j *calJob) wantStarts(want string) {
	j.t.Helper()
	j.want("starts", want, func(run calRun) string { return run.at.Sub(calEpoch).String() })
}

func (j *calJob) session() backend.Session {
	j.t.Helper()
	synctest.Wait()
	opened, err := j.store.OpenSession(j.t.Context(), backend.OpenRequest{LeaseDuration: lease})
	calMust(j.t, err)
	return opened.Session
}

func (j *calJob) record() calendar.Record {
	j.t.Helper()
	session := j.session()
	defer session.Close(j.t.Context())
	res, err := session.(backend.StateStore).ReadState(j.t.Context(), backend.ReadStateRequest{Name: "job", Slot: names.RunSlot})
	calMust(j.t, err)
	record, err := calendar.Decode(res.State.Value)
	calMust(j.t, err)
	return record
}

// plant stores a run record as an earlier leader would have.
func (j *calJob) plant(value string) {
	j.t.Helper()
	var planted backend.Session
	n := newNode(j.t, calStore{j.store, func(s backend.Session) backend.Session { planted = s; return s }})
	held := mustAcquire(j.t, n, "job")
	calMust(j.t, planted.(backend.StateStore).WriteState(j.t.Context(), backend.WriteStateRequest{
		Name: "job", Slot: names.RunSlot, State: backend.State{Stamp: backend.Stamp{Token: held.Token(), Seq: 1}, Value: []byte(value)},
	}))
	calMust(j.t, held.Close())
}

// calStore changes a store's sessions.
type calStore struct {
	backend.Backend
	change func(backend.Session) backend.Session
}

func (s calStore) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := s.Backend.OpenSession(ctx, req)
	if err == nil {
		res.Session = s.change(res.Session)
	}
	return res, err
}

// calAhead is the store as it looks to a node whose clock is ahead by lead.
func calAhead(store backend.Backend, lead func() time.Duration) backend.Backend {
	return calStore{store, func(s backend.Session) backend.Session { return calSkewed{s, s.(backend.StateStore), lead} }}
}

type calSkewed struct {
	backend.Session
	backend.StateStore
	lead func() time.Duration
}

func (s calSkewed) ReadState(ctx context.Context, req backend.ReadStateRequest) (backend.ReadStateResult, error) {
	res, err := s.StateStore.ReadState(ctx, req)
	res.StoreTime = res.StoreTime.Add(-s.lead())
	return res, err
}

func calUntil(sinceEpoch time.Duration) {
	time.Sleep(time.Until(calEpoch.Add(sinceEpoch)))
	synctest.Wait()
}

// calTakes is work that takes d, unless it is cancelled.
func calTakes(d time.Duration) simba.Work {
	return func(ctx context.Context, _ *simba.Term) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func calFails(context.Context, *simba.Term) error { return errBroken }

func calCron(t *testing.T, spec string) simba.Schedule {
	t.Helper()
	schedule, err := cron.Parse(spec)
	calMust(t, err)
	return schedule
}

func calMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func calOnlyEvent(t *testing.T, n *node, of simba.EventType) simba.Event {
	t.Helper()
	events := n.eventsOf(of)
	if len(events) != 1 {
		t.Fatalf("want one event %s, got %+v", of, events)
	}
	return events[0]
}

func calWantMissed(t *testing.T, n *node, count int, first, last time.Duration) {
	t.Helper()
	e := calOnlyEvent(t, n, simba.EventTicksMissed)
	wantEqual(t, "missed", fmt.Sprint(e.Missed, e.FirstMissed.Sub(calEpoch), e.Tick.Time.Sub(calEpoch)), fmt.Sprint(count, first, last))
}

// withoutAbilities is a store whose sessions have only the methods that every session has.
type withoutAbilities struct{ backend.Backend }

func (s withoutAbilities) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := s.Backend.OpenSession(ctx, req)
	res.Session, res.Abilities = struct{ backend.Session }{res.Session}, backend.Abilities{}
	return res, err
}
