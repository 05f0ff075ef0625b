//go:build unix

package e2e_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// dailyAt gives a tick at about this distance from now, and an expression that has
// no other on that day in the zone.
func dailyAt(distance time.Duration, zone *time.Location) (tick time.Time, spec string) {
	tick = time.Now().Add(distance).Truncate(time.Second).In(zone)
	return tick, fmt.Sprintf("%d %d %d * * *", tick.Second(), tick.Minute(), tick.Hour())
}

// startOnce calls once for the job "nightly" in UTC, with space-separated flags.
func startOnce(s *e2e.Site, spec, flags string, command ...string) *e2e.Process {
	args := append([]string{"once", "nightly", "--zone", "UTC", "--cron", spec}, strings.Fields(flags)...)
	return s.Start(append(args, command...)...)
}

func wantOutcome(t *testing.T, s *e2e.Site, name string, tick time.Time, want calendar.Outcome) {
	t.Helper()
	jobs := s.Status(name).Jobs
	if len(jobs) != 1 || jobs[0].LastTick == nil || !jobs[0].LastTick.Equal(tick) || *jobs[0].Outcome != want {
		t.Errorf("want the tick at %v %s, but status has\n%s", tick, want, s.Run("status", name).Stdout())
	}
}

func TestFiveHostsRunATickOnce(t *testing.T) { checkOnce(t, parallelSite(t)) }

// checkOnce has three hosts call together, and two when the command is long over.
func checkOnce(t *testing.T, s *e2e.Site) {
	tick, spec := dailyAt(-time.Minute, time.UTC)
	var printed string
	for _, together := range []int{3, 1, 1} {
		var hosts []*e2e.Process
		for range together {
			hosts = append(hosts, startOnce(s, spec, "--metadata host=web", "--", "sh", "-c", "echo $SIMBA_SCHEDULED_AT $SIMBA_ATTEMPT"))
		}
		for _, host := range hosts {
			printed += host.WantExit(0).Stdout() + host.Stderr()
		}
	}
	if want := tick.Format(time.RFC3339) + " 1\n"; printed != want {
		t.Errorf("the hosts printed %q, want %q", printed, want)
	}
	wantOutcome(t, s, "nightly", tick, calendar.Completed)
	if job := s.Status("nightly").Jobs[0]; *job.Host != "web" || job.DurationMillis == nil || !job.NextTick.Equal(tick.AddDate(0, 0, 1)) {
		t.Errorf("status has\n%s", s.Run("status", "nightly").Stdout())
	}
}

func TestOnceTakesATickThatIsJustAhead(t *testing.T) {
	s := parallelSite(t)
	tick, spec := dailyAt(4*time.Second, time.UTC)
	startOnce(s, spec, "", "--", "sh", "-c", "exit 7").WantExit(7).WantOutput("", "")
	wantOutcome(t, s, "nightly", tick, calendar.Failed)
	startOnce(s, spec, "", "--", "echo", "again").WantExit(0).WantOutput("", "")
}

func TestOnceOutsideTheTolerance(t *testing.T) {
	s := parallelSite(t)
	tick, spec := dailyAt(-10*time.Minute, time.UTC)
	startOnce(s, spec, "", s.Probe()...).WantExit(64).
		WantMessage(tick.Format(time.RFC3339), tick.AddDate(0, 0, 1).Format(time.RFC3339), "--tolerance")
	s.WantEvents()

	const script = "echo ${SIMBA_TOKEN:+token} ${SIMBA_SCHEDULED_AT:+tick}"
	startOnce(s, spec, "--force", "--", "sh", "-c", script).WantExit(0).WantOutput("token\n", "")
	if jobs := s.Status().Jobs; len(jobs) > 0 {
		t.Errorf("--force left the record %+v", jobs)
	}
	startOnce(s, spec, "--tolerance 1h", "--", "echo", "ran").WantExit(0).WantOutput("ran\n", "")
	s.Run("once", "nightly", "--force", "--", "echo", "again").WantExit(0).WantOutput("again\n", "")
}

func TestOnceWaitsForTheLockUntilTheTickIsClaimed(t *testing.T) {
	s := parallelSite(t)
	holder := s.StartProbe("lock nightly")
	s.AwaitEntry("start", 1)
	tick, spec := dailyAt(0, time.UTC)
	s.StartProbe("once nightly --force --tolerance 100ms").WantExit(1).WantMessage("not run")
	impatient := startOnce(s, "* * * * * *", "--tolerance 1s", s.Probe()...)
	impatient.WantExit(1).WantMessage("not run", "held")

	signalled := startOnce(s, spec, "", s.Probe()...)
	s.AwaitSessions(2)
	signalled.Signal(syscall.SIGTERM).WantExit(143).WantOutput("", "")
	s.AwaitSessions(1)

	first, second := startOnce(s, spec, "", s.Probe()...), startOnce(s, spec, "", s.Probe()...)
	s.AwaitSessions(3)
	holder.Signal(syscall.SIGTERM).WantExit(0)
	if s.NodeOf(s.AwaitEntry("start", 2)) != first {
		first, second = second, first
	}
	// The other caller leaves while the command still runs.
	second.WantExit(0).WantOutput("", "")
	wantOutcome(t, s, "nightly", tick, calendar.Running)
	first.Signal(syscall.SIGTERM).WantExit(0)
	wantOutcome(t, s, "nightly", tick, calendar.Interrupted)
	s.WantEvents("start", "terminated", "exit", "start", "terminated", "exit")
}

func TestOnceDoesNotRepeatATickAfterACrash(t *testing.T) {
	s := parallelSite(t)
	tick, spec := dailyAt(-time.Minute, time.UTC)
	host := startOnce(s, spec, "--lease-duration 3s", s.Probe()...)
	s.AwaitEntry("start", 1)
	host.Signal(syscall.SIGKILL).Wait()
	s.AwaitSessions(0)
	wantOutcome(t, s, "nightly", tick, calendar.Interrupted)
	startOnce(s, spec, "", "--", "echo", "again").WantExit(0).WantOutput("", "")
	// The caller for a later tick tells of it.
	_, later := dailyAt(0, time.UTC)
	startOnce(s, later, "", "--", "true").WantExit(0).WantMessage("tick interrupted")
}

func TestOnceUsesTheHostsZoneAndWarnsOfAnother(t *testing.T) {
	s := parallelSite(t)
	tick, inTokyo := dailyAt(-time.Minute, time.FixedZone("JST", 9*60*60))
	s.Shell("TZ=Asia/Tokyo simba once nightly --cron '"+inTokyo+"' -- echo ran").WantExit(0).WantOutput("ran\n", "")
	inUTC := fmt.Sprintf("%d %d %d * * *", tick.Second(), tick.Minute(), tick.UTC().Hour())
	other := startOnce(s, inUTC, "", "--", "echo", "again").WantExit(0).WantMessage("TZ=Asia/Tokyo "+inTokyo, "TZ=UTC "+inUTC)
	if other.Stdout() != "" {
		t.Error("the tick ran twice")
	}
}

func TestOnceLeavesTheTickToAHostThatHasTheCommand(t *testing.T) {
	s := parallelSite(t)
	_, spec := dailyAt(0, time.UTC)
	startOnce(s, spec, "", "--", "no-such-program").WantExit(127)
	startOnce(s, spec, "", "--", "echo", "ran").WantExit(0).WantOutput("ran\n", "")
}

func TestOnceKeepsTheLosersFromTheRestOfTheLine(t *testing.T) {
	s := parallelSite(t)
	_, spec := dailyAt(0, time.UTC)
	once := "simba once nightly --zone UTC --cron '" + spec + "' "
	for range 2 {
		s.Shell(once+"-c 'echo dump | cat > f && cat f >> uploaded'").WantExit(0).WantOutput("", "")
	}
	s.Shell(once+"-E 9 -- true && echo again >> uploaded").WantExit(9).WantOutput("", "")
	s.Shell("cat f uploaded").WantOutput("dump\ndump\n", "")
}

func TestOnceTakesTheZoneByWhichCronCalledIt(t *testing.T) {
	s := parallelSite(t)
	host, err := time.Parse("-0700\n", s.Shell("date +%z").Stdout())
	if err != nil {
		t.Fatal(err)
	}
	_, hostOffset := host.Zone()
	// No host has the offset of these zones.
	const west, east = "Pacific/Marquesas", "Australia/Eucla"
	offsets := map[string]int{"host": hostOffset, west: -(9*60 + 30) * 60, east: (8*60 + 45) * 60}
	for i, c := range []struct {
		variables, flags, dueIn string
		code                    int
	}{
		{"CRON_TZ=" + east, "", east, 0},
		{"CRON_TZ=" + east, "", "host", 0},
		{"TZ=" + east, "", east, 0},
		{"TZ=" + east, "", "host", 0},
		{"TZ=" + east, "--tolerance 24h", "host", 0},
		{"CRON_TZ=" + west + " TZ=" + east, "", west, 0},
		{"TZ=" + east, "", west, 64},
		{"CRON_TZ=" + east, "--zone " + west, east, 64},
		{"CRON_TZ=Mars", "", "host", 64},
	} {
		tick, spec := dailyAt(0, time.FixedZone("", offsets[c.dueIn]))
		p := s.Shell(fmt.Sprintf("%s simba once job%d %s --cron '%s' printenv SIMBA_SCHEDULED_AT", c.variables, i, c.flags, spec)).WantExit(c.code)
		if c.code == 0 {
			p.WantOutput(tick.UTC().Format(time.RFC3339)+"\n", "")
		}
	}
}

func TestOnceOutlastsAnOutage(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	proxy.Refuse()
	_, spec := dailyAt(0, time.UTC)
	const impatient = "--connect-timeout 100ms"
	hosts := []*e2e.Process{startOnce(s, spec, impatient, "echo", "ran"), startOnce(s, spec, impatient, "echo", "ran")}
	forced := s.Start("once", "other", "--force", "--connect-timeout", "100ms", "true")
	// This one's wait is many times the others' connect timeout.
	s.Run("once", "brief", "--force", "--tolerance", "2s", "true").WantExit(69)
	proxy.Heal()
	forced.WantExit(0)
	if printed := hosts[0].WantExit(0).Stdout() + hosts[1].WantExit(0).Stdout(); printed != "ran\n" {
		t.Errorf("the hosts printed %q", printed)
	}
}

func TestOnceLosesTheLockWhileItClaims(t *testing.T) {
	claim := `"outcome":"` + string(calendar.Running)
	for _, landed := range []bool{false, true} {
		t.Run("landed="+strconv.FormatBool(landed), func(t *testing.T) {
			s, proxy := siteBehindProxy(t)
			// Redis answers a script that is new to it without running it.
			s.Run("once", "other", "--cron", "* * * * *", "true").WantExit(0)
			var cut <-chan struct{}
			if landed {
				cut = proxy.DropNextReply(claim).Answered()
			} else {
				cut = proxy.HoldNextRequest(claim).Caught()
			}
			_, spec := dailyAt(0, time.UTC)
			host := startOnce(s, spec, "--lease-duration 6s --log-level warn", "echo", "ran")
			<-cut
			proxy.Refuse()
			proxy.Reset()
			host.AwaitOutput("session lost")
			proxy.Heal()
			if landed {
				host.WantExit(75).WantMessage("may be its own", "--force")
			} else if host.WantExit(0).Stdout() != "ran\n" {
				t.Error("the tick was not run")
			}
		})
	}
}

func TestOnceWhenTheStoreFallsSilent(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	_, spec := dailyAt(-time.Minute, time.UTC)
	runner := startOnce(s, spec, "--lease-duration 8s", s.Probe()...)
	s.AwaitEntry("start", 1)
	waiter := startOnce(s, "* * * * * *", "--lease-duration 3s --tolerance 12s", s.Probe()...)
	s.AwaitSessions(2)
	proxy.Hold(faultproxy.Both)
	waiter.WantExit(69)
	runner.WantExit(75)
	s.WantEvents("start", "terminated", "exit")
}
