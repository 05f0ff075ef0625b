package simba_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

func tenant(i int) string { return fmt.Sprintf("report/%d", i) }

// deploySet starts a node that declares the tenants from one number up to another.
func (j *calJob) deploySet(schedule simba.Schedule, from, to int, opts ...simba.Option) (*node, *simba.Jobs, *running) {
	n := newNode(j.t, j.store, opts...)
	jobs := n.Jobs("tenants")
	for i := from; i < to; i++ {
		calMust(j.t, jobs.Put(tenant(i), schedule, j.run))
	}
	return n, jobs, start(j.t, jobs.Run)
}

func leads(nodes ...*node) string {
	var counts []int
	for _, n := range nodes {
		count := 0
		for _, election := range n.Snapshot().Elections {
			if election.Status == simba.StatusLeader {
				count++
			}
		}
		counts = append(counts, count)
	}
	return fmt.Sprint(counts)
}

func (n *node) requests() (all int) {
	synctest.Wait()
	for _, method := range []string{"KeepAlive", "Acquire", "Release", "Holders", "Members", "Join", "Leave", "ReadState", "WriteState", "ReadControls", "WriteControl"} {
		all += n.link.Count(method)
	}
	return all
}

func TestThreeThousandJobsAreSpreadAndCostLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long under the race detector")
	}
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		j, hourly := &calJob{t: t, store: store}, simba.Every(time.Hour)
		a, _, _ := j.deploySet(hourly, 0, 3000)
		b, _, _ := j.deploySet(hourly, 0, 3000)
		c, _, run := j.deploySet(hourly, 0, 3000)
		calUntil(lease)
		wantEqual(t, "jobs led", leads(a, b, c), "[1000 1000 1000]")
		before := a.requests()
		calUntil(lease + 20*time.Second)
		if made := a.requests() - before; made > 45 {
			t.Errorf("an idle node made %d requests in 20 s", made)
		}
		wantIs(t, run.stop(), nil)
		calUntil(time.Minute)
		wantEqual(t, "jobs led", leads(a, b), "[1500 1500]")
	})
}

func TestEachNodeDeclaresItsOwnJobs(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		schedule := simba.Every(time.Minute)
		a, _, _ := j.deploySet(schedule, 0, 30)
		b, jobs, _ := j.deploySet(schedule, 20, 50)
		calUntil(30 * time.Second)
		wantEqual(t, "jobs led", leads(a, b), "[25 25]")
		terms := len(a.eventsOf(simba.EventElected)) + len(b.eventsOf(simba.EventElected))
		calUntil(10*time.Minute + time.Second)
		wantEqual(t, "terms", len(a.eventsOf(simba.EventElected))+len(b.eventsOf(simba.EventElected)), terms)
		wantEqual(t, "runs", len(j.all()), 500)

		jobs.Remove(tenant(49))
		jobs.Remove("unknown")
		calMust(t, jobs.Put(tenant(48), schedule, func(context.Context, *simba.Term) error { return nil }))
		calMust(t, jobs.Put(tenant(47), simba.Every(30*time.Second), j.run))
		calMust(t, jobs.Put(tenant(50), schedule, j.run))
		calUntil(11*time.Minute + time.Second)
		wantEqual(t, "runs", len(j.all()), 550)
		wantEqual(t, "names", len(jobs.Names()), 30)
		wantIs(t, jobs.Put("", schedule, j.run), simba.ErrInvalidName)
		wantIs(t, jobs.Run(t.Context()), simba.ErrAlreadyStarted)
	})
}

func TestBalanceMovesNoDaemonAndCutsNoRun(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(40 * time.Second)
		daemons := &termLog{}
		var nodes []*node
		for range 2 {
			n, jobs, _ := j.deploySet(simba.Every(time.Minute), 0, 2)
			for i := range 4 {
				calMust(t, jobs.PutDaemon(fmt.Sprint("relay", i), daemons.hold))
			}
			nodes = append(nodes, n)
			calUntil(61 * time.Second)
		}
		calUntil(99 * time.Second)
		wantEqual(t, "jobs led during the runs", leads(nodes[1]), "[0]")
		calUntil(110 * time.Second)
		wantEqual(t, "jobs led", leads(nodes...), "[4 2]")
		wantEqual(t, "the daemons' terms", len(daemons.all()), 4)
		wantEqual(t, "interruptions", len(nodes[0].eventsOf(simba.EventTickInterrupted)), 0)
	})
}

func TestConcurrencyMakesRunsWaitButLosesNone(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		var running, most atomic.Int32
		j.work = func(context.Context, *simba.Term) error {
			if now := running.Add(1); now > most.Load() {
				most.Store(now)
			}
			time.Sleep(time.Minute)
			running.Add(-1)
			return nil
		}
		schedule := simba.Every(time.Hour).WithCatchUp(0)
		n, _, _ := j.deploySet(schedule, 0, 20, simba.WithConcurrency(2))
		calUntil(90 * time.Minute)
		wantEqual(t, "runs, and the most at once", fmt.Sprint(len(j.all()), most.Load()), "20 2")
		wantEqual(t, "misses", len(n.eventsOf(simba.EventTicksMissed)), 0)
		wantMessage(t, n.Jobs("other", simba.WithConcurrency(0)).Run(t.Context()), "at least 1")
	})
}

func TestRunsThatWaitForAPlacePassToTheSuccessor(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(5 * time.Second)
		_, _, run := j.deploySet(simba.Every(time.Hour), 0, 10, simba.WithConcurrency(1))
		calUntil(time.Hour + time.Second)
		wantIs(t, run.stop(), nil)
		j.deploySet(simba.Every(time.Hour), 0, 10)
		wantEqual(t, "runs", len(j.all()), 10)
	})
}

func TestRollingRestartsLoseNoRun(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		const jobs, period = 6, 4 * time.Second
		j := &calJob{t: t, store: store, work: calTakes(2 * time.Second)}
		var nodes [3]*node
		for restart := range 53 {
			if old := nodes[restart%3]; old != nil {
				wantIs(t, old.Close(), nil)
				if cut := len(old.eventsOf(simba.EventTickInterrupted)) + len(old.eventsOf(simba.EventTicksMissed)); cut > 0 {
					t.Fatalf("restart %d: %d runs were cut or lost", restart, cut)
				}
			}
			nodes[restart%3], _, _ = j.deploySet(simba.Every(period), 0, jobs)
			time.Sleep(time.Duration(restart%7) * 900 * time.Millisecond)
		}
		ticks := time.Since(calEpoch)/period + 3
		calUntil(ticks*period + period - time.Millisecond)
		seen := map[string]bool{}
		for _, run := range j.all() {
			seen[fmt.Sprint(run.name, run.Time)] = true
		}
		wantEqual(t, "runs, and how many differ", fmt.Sprint(len(j.all()), len(seen)), fmt.Sprint(jobs*int(ticks), jobs*int(ticks)))
	})
}

func TestASetOutlastsAStoreWithoutState(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		n, _, run := j.deploySet(simba.Every(time.Minute), 0, 1)
		n.link.On("ReadState", func(func() error) error { return errors.ErrUnsupported })
		calUntil(70 * time.Second)
		wantIs(t, n.eventsOf(simba.EventScheduleFailed)[0].Err, errors.ErrUnsupported)
		n.link.Heal()
		calUntil(110 * time.Second)
		j.wantTicks("1m0s")
		wantIs(t, n.Close(), nil)
		wantIs(t, run.wait(), simba.ErrClosed)
	})
}

func TestReplacingAJobCutsNoRun(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(30 * time.Minute)
		n, jobs, run := j.deploySet(simba.Every(time.Hour), 0, 1)
		calUntil(61 * time.Minute)
		calMust(t, jobs.Put(tenant(0), simba.Every(2*time.Hour), j.run))
		calUntil(121 * time.Minute)
		wantEqual(t, "runs, and those cut off", fmt.Sprint(len(j.all()), len(n.eventsOf(simba.EventTickInterrupted))), "2 0")
		calMust(t, jobs.Put(tenant(0), simba.Every(time.Hour), j.run))
		wantEqual(t, "the stop", timed(func() { wantIs(t, run.stop(), nil) }), 10*time.Second)
	})
}
