//go:build unix

package e2e_test

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/engine/calendar"
)

var (
	handovers = flag.Int("handovers", 4, "how many leaders of a cron job to stop")
	seed      = flag.Uint64("seed", 1, "chooses the moments of the handovers")
	period    = flag.Duration("period", 3*time.Second, "the period of the job whose nodes all restart three times in it")
)

// startCron schedules the probe as the job "tick", with space-separated flags.
func startCron(s *e2e.Site, spec, flags string, probeFlags ...string) *e2e.Process {
	return s.Start(slices.Concat([]string{"schedule", "tick", "--log-format", "json", "--cron", spec}, strings.Fields(flags), s.Probe(probeFlags...))...)
}

func TestEveryTickRunsOnceOrIsReported(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, startRedis(t).url)
	var nodes []*e2e.Process
	join := func() { nodes = append(nodes, startCron(s, "* * * * * *", "--lease-duration 4s", "-for", "400ms")) }
	for range 3 {
		join()
	}
	s.AwaitEntry("start", 1)
	random := rand.New(rand.NewPCG(*seed, 0))
	for i := range *handovers {
		leader := s.AwaitHolder("tick")
		time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
		leader.Signal([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[i%2]).Wait()
		join()
	}
	// Whoever starts a later tick has reported all before it, but may not have logged that yet.
	last := s.AwaitEntry("start", len(s.Journal("start"))+1).Tick
	var counts map[string]int
	var faults []string
	e2e.Eventually(e2e.Patience, func() bool {
		counts, faults = accountForTicks(s.Journal(), nodes, last)
		return len(faults) == 0
	})
	for _, fault := range faults {
		t.Error(fault)
	}
	t.Logf("seed %d, %d handovers: %v", *seed, *handovers, counts)
}

// accountForTicks finds what became of each second's tick before the last.
func accountForTicks(journal []e2e.Entry, nodes []*e2e.Process, last time.Time) (counts map[string]int, faults []string) {
	events, reports := map[int64][]string{}, map[int64]string{}
	var latest time.Time
	for _, entry := range journal {
		events[entry.Tick.Unix()] = append(events[entry.Tick.Unix()], entry.Event)
		if entry.Event == "start" {
			if !entry.Tick.After(latest) || entry.At.Before(entry.Tick) {
				faults = append(faults, fmt.Sprintf("the tick at %v started at %v, after that at %v", entry.Tick, entry.At, latest))
			}
			latest = entry.Tick
		}
	}
	for _, node := range nodes {
		for _, record := range node.Log("tick interrupted") {
			reports[record.Tick.Unix()] = "interrupted"
		}
	}
	// A node that reports a tick as missed and dies may leave it to one that runs it.
	for _, node := range nodes {
		for _, record := range node.Log("ticks missed") {
			for tick := record.First.Unix(); tick <= record.Tick.Unix(); tick++ {
				if reports[tick] == "" {
					reports[tick] = "missed"
				}
			}
		}
	}
	counts = map[string]int{}
	for tick := journal[0].Tick.Unix(); tick < last.Unix(); tick++ {
		switch report := reports[tick]; {
		case report == "interrupted", report == "missed" && len(events[tick]) == 0:
			counts[report]++
		case slices.Equal(events[tick], []string{"start", "exit"}):
			counts["ran"]++
		default:
			faults = append(faults, fmt.Sprintf("the tick at %v has the events %q and the report %q", time.Unix(tick, 0).UTC(), events[tick], report))
		}
	}
	return counts, faults
}

func TestJobKeepsItsPeriodWhenAllNodesRestart(t *testing.T) {
	s := parallelSite(t)
	every, third := calendar.Every(*period), calendar.Every(*period/3)
	startAll := func() (nodes []*e2e.Process) {
		for range 3 {
			nodes = append(nodes, startCron(s, every.String(), "", "-for", "0"))
		}
		return nodes
	}
	nodes := startAll()
	e2e.Await(t, "the run record", func() bool { return len(s.Status().Jobs) > 0 })

	// No node is up at any tick, so each run is a new leader's catching up.
	downtime := *period / 12
	restartAt := func(at time.Time) {
		time.Sleep(time.Until(at.Add(-downtime)))
		for _, node := range nodes {
			node.Signal(syscall.SIGTERM)
		}
		for _, node := range nodes {
			node.Wait()
		}
		time.Sleep(time.Until(at))
		nodes = startAll()
		s.AwaitHolder("tick")
	}
	e2e.WithinAtBest(t, "the longest delay of three ticks in a row", *period/3, func() (longest time.Duration) {
		first := every.Next(time.Now().Add(downtime))
		last := first.Add(2 * *period)
		for at := first; !at.After(last); at = third.Next(time.Now()) {
			restartAt(at)
		}
		for tick := first; !tick.After(last); tick = every.Next(tick) {
			delay := *period
			e2e.Eventually(time.Until(tick.Add(*period)), func() bool {
				starts := s.Journal("start")
				at := slices.IndexFunc(starts, func(start e2e.Entry) bool { return start.Tick.Equal(tick) })
				if at >= 0 {
					delay = starts[at].At.Sub(tick)
				}
				return at >= 0
			})
			longest = max(longest, delay)
		}
		return longest
	})
	var latest time.Time
	for _, start := range s.Journal("start") {
		if !start.Tick.After(latest) || start.At.Before(start.Tick) || start.Tick.UnixMilli()%period.Milliseconds() != 0 {
			t.Errorf("after the tick at %v came %+v", latest, start)
		}
		latest = start.Tick
	}
}

// leaveATickDue leaves a record by which the returned expression missed its tick a minute ago.
func leaveATickDue(t *testing.T, s *e2e.Site) (tick time.Time, spec string) {
	tick, spec = dailyAt(-time.Minute, time.UTC)
	s.Env = append(s.Env, "SIMBA_STORE=sqlite:simba.db")
	s.Run("schema", "--apply").WantExit(0)
	db, err := sql.Open("sqlite", s.Path("simba.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	record, _ := calendar.Record{Settled: tick.Add(-time.Minute)}.Encode()
	if _, err := db.Exec(`INSERT INTO simba_state VALUES ('tick', 'run', 1, 1, ?)`, record); err != nil {
		t.Fatal(err)
	}
	return tick, spec
}

func TestTickOlderThanTheCatchUpIsReportedAsMissed(t *testing.T) {
	s := parallelSite(t)
	tick, spec := leaveATickDue(t, s)
	node := startCron(s, spec, "--catch-up 30s")
	if missed := node.AwaitRecord("ticks missed"); !missed.Tick.Equal(tick) {
		t.Errorf("the record is %+v, want the tick at %v", missed, tick)
	}
	node.Signal(syscall.SIGTERM).WantExit(0)
	s.WantEvents()
}

func TestAttemptsGoOnAcrossAHandover(t *testing.T) {
	s := parallelSite(t)
	tick, spec := leaveATickDue(t, s)
	first := startCron(s, spec, "--attempts 3 --finish-timeout 0")
	s.AwaitEntry("start", 1)
	startCron(s, spec, "--attempts 3", "-for", "0", "-exit", "3")
	// The probe answers TERM with status 0, which is no success.
	first.Signal(syscall.SIGTERM).WantExit(0).AwaitRecord("tick interrupted")
	for attempt := 1; attempt <= 3; attempt++ {
		if start := s.AwaitEntry("start", attempt); !start.Tick.Equal(tick) || start.Attempt != attempt {
			t.Errorf("attempt %d at the tick at %v is %+v", attempt, tick, start)
		}
	}
	e2e.Await(t, "the last failure", func() bool {
		job := s.Status().Jobs[0]
		return *job.Attempt == 3 && *job.Outcome == calendar.Failed
	})
}

func TestFirstDeploymentWaitsForTheNextTickInItsZone(t *testing.T) {
	s := parallelSite(t)
	s.Env = append(s.Env, "TZ=America/New_York")
	for flags, zone := range map[string]*time.Location{"": time.UTC, "--zone Asia/Kolkata": time.FixedZone("IST", 19800)} {
		s.Env = append(s.Env, "SIMBA_STORE=sqlite:"+zone.String()+".db")
		tick, spec := dailyAt(-time.Minute, zone)
		node := startCron(s, spec, flags)
		e2e.Await(t, "the run record", func() bool { return len(s.Status().Jobs) > 0 })
		node.Signal(syscall.SIGTERM).WantExit(0)
		if job := s.Status().Jobs[0]; job.LastTick != nil || !job.NextTick.Equal(tick.AddDate(0, 0, 1)) {
			t.Errorf("with %q status has\n%s", flags, s.Run("status").Stdout())
		}
	}
	s.WantEvents()
}

func TestStoreWithoutTheTableForRunRecords(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "sqlite:simba.db?create-schema=false")
	s.Run("schema", "--apply").WantExit(0)
	db, err := sql.Open("sqlite", s.Path("simba.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec("DROP TABLE simba_state"); err != nil {
		t.Fatal(err)
	}
	s.Run("status").WantExit(0)
	startOnce(s, "* * * * *", "", s.Probe()...).WantExit(69).WantMessage("simba schema")
	startCron(s, "* * * * * *", "--connect-timeout 1s").AwaitOutput("simba schema")
	s.WantEvents()
	s.Run("schema", "--apply").WantExit(0)
	s.AwaitEntry("start", 1)
}
