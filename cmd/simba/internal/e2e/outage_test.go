//go:build unix

package e2e_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func siteBehindProxy(t *testing.T) (*e2e.Site, *faultproxy.Proxy) {
	t.Parallel()
	proxy, url := startRedis(t).behindProxy(t)
	return e2e.NewSiteOn(t, url), proxy
}

func TestShortOutageLeavesTheCommandRunning(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	const lease = 16 * time.Second
	holder := s.StartProbe("lock a --lease-duration " + lease.String())
	s.AwaitEntry("start", 1)
	// The outage begins with a keep-alive, which is when it costs most.
	keepAlive := proxy.HoldNextRequest("")
	<-keepAlive.Caught()
	proxy.Refuse()
	proxy.Reset()
	time.Sleep(lease / 4)
	proxy.Heal()
	// By now a lease that had not been renewed would be over.
	time.Sleep(lease / 2)
	s.WantEvents("start")
	holder.Signal(syscall.SIGTERM).WantExit(0)
}

func TestLeaderIsBackAfterAnOutageOfThreeLeases(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	s.StartProbe("run a --lease-duration 3s", "-stubborn")
	first := s.AwaitEntry("start", 1)
	proxy.Hold(faultproxy.Both)
	over := time.After(9 * time.Second)
	s.AwaitGone(first)
	<-over
	s.WantEvents("start", "terminated")
	proxy.Heal()
	if next := s.AwaitEntry("start", 2); next.Token <= first.Token {
		t.Errorf("token %d came after %d", next.Token, first.Token)
	}
}

func TestWaiterDoesNotTakeASilentStoreForAHeldLock(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	holder := s.StartProbe("lock a --lease-duration 16s")
	s.AwaitEntry("start", 1)
	waiter := s.StartProbe("lock a -E 0 --lease-duration 6s --connect-timeout 12s")
	s.AwaitSessions(2)
	proxy.Hold(faultproxy.Both)
	waiter.WantExit(69)
	holder.WantExit(75)
}

func TestAShortWaitGetsTheAnswerOfASlowStore(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	proxy.Hold(faultproxy.Both)
	var callers []*e2e.Process
	for _, wait := range []string{"0", "0.01", "1"} {
		callers = append(callers, s.Start("lock", wait, "-w", wait, "--connect-timeout", "1m", "--lease-duration", "5m", "true"))
	}
	// This one gives up later than the others' waits end.
	s.Run("lock", "a", "-w", "0.01", "--connect-timeout", "2s", "true").WantExit(69)
	proxy.Heal()
	for _, p := range callers {
		p.WantExit(0)
	}
}

func TestSignalEndsAWaitForASilentStore(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	for verb, code := range map[string]int{"lock": 143, "run": 0} {
		e2e.WithinAtBest(t, "from TERM to the exit of "+verb, 500*time.Millisecond, func() time.Duration {
			proxy.Heal()
			greeting := proxy.HoldNextRequest("")
			waiter := s.StartProbe(verb + " a")
			<-greeting.Caught()
			proxy.Hold(faultproxy.Both)
			began := time.Now()
			waiter.Signal(syscall.SIGTERM).WantExit(code)
			return time.Since(began)
		})
	}
}

func TestLeaseThatTheStoreLosesIsExit75(t *testing.T) {
	t.Parallel()
	redis := testserver.StartForTest(t, testserver.Redis())
	s := e2e.NewSiteOn(t, testserver.RedisURL(redis)+throwaway)
	holder := s.StartProbe("lock a --renew-interval 200ms")
	s.AwaitEntry("start", 1)
	if _, err := testserver.RedisDo(t.Context(), redis, "DEL", "simba:lease:{a}"); err != nil {
		t.Fatal(err)
	}
	holder.WantExit(75)
	s.WantEvents("start", "terminated", "exit")
}

func TestWaiterGivesUpOnADamagedRecord(t *testing.T) {
	t.Parallel()
	redis := testserver.StartForTest(t, testserver.Redis())
	if _, err := testserver.RedisDo(t.Context(), redis, "SET", "simba:lease:{a}", "junk"); err != nil {
		t.Fatal(err)
	}
	s := e2e.NewSiteOn(t, testserver.RedisURL(redis)+throwaway)
	s.Run("lock", "a", "-E", "0", "--connect-timeout", "6s", "--lease-duration", "1h", "true").WantExit(69).WantMessage("simba:lease:{a}")
}

func TestATermThatIsGivenUpForWantOfRenewalIsALoss(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	// The command is stopped long before the deadline, while the term is still valid.
	leader := s.StartProbe("run a --lease-duration 20s --renew-interval 500ms --loss-grace 17s")
	s.AwaitEntry("start", 1)
	proxy.Hold(faultproxy.Both)
	if log := leader.AwaitOutput("term ended").Stderr(); !strings.Contains(log, "reason=deadline_passed") || strings.Contains(log, "session lost") {
		t.Errorf("the log has %s", log)
	}
}

func TestWaitersOutlastAServerWithTooManyConnections(t *testing.T) {
	t.Parallel()
	server := startPostgres(t)
	admin, err := pgx.Connect(t.Context(), server.url)
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close(t.Context())
	execute := func(statement string) {
		if _, err := admin.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	execute("CREATE ROLE app LOGIN CONNECTION LIMIT 0 PASSWORD '" + password + "'; GRANT CREATE ON SCHEMA public TO app")
	url := strings.Replace(server.url, "//postgres:", "//app:", 1)
	s := e2e.NewSiteOn(t, url)
	_, spec := dailyAt(0, time.UTC)
	waiters := []*e2e.Process{
		s.Start("lock", "a", "--connect-timeout", "6s", "echo", "ran"),
		startOnce(s, spec, "--connect-timeout 6s", "echo", "ran"),
	}
	// A wrong password is not waited out, and nothing trails the server's words for it.
	wrongOnce := startOnce(s, spec, "--tolerance 1h --connect-timeout 6s --store "+withWrongPassword(server.url), "true")
	wrongLock := s.Start("lock", "a", "--connect-timeout", "6s", "--store", withWrongPassword(server.url), "true")
	// This wait outlasts the others' connect timeout.
	s.Run("lock", "a", "-w", "11", "true").WantExit(69).WantMessage("too many connections")
	for _, p := range []*e2e.Process{wrongOnce, wrongLock} {
		if p.WantExit(69).WantMessage("password authentication failed"); strings.Contains(p.Stderr(), "context") {
			t.Errorf("%v said %s", p, p.Stderr())
		}
	}
	execute("ALTER ROLE app CONNECTION LIMIT 10")
	for _, waiter := range waiters {
		waiter.WantExit(0).WantOutput("ran\n", "")
	}
	wantNoPassword(t, s.Run("run", "a", "--store", url+"&schema=public", "--", "true").WantExit(0).WantMessage("using the store", "schema=public"))
}
