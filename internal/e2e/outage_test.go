//go:build unix

package e2e_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/internal/e2e"
	"github.com/simba-go/simba/internal/faultproxy"
	"github.com/simba-go/simba/internal/testserver"
)

func siteBehindProxy(t *testing.T) (*e2e.Site, *faultproxy.Proxy) {
	t.Parallel()
	proxy, url := startRedis(t).behindProxy(t)
	return e2e.NewSiteOn(t, url), proxy
}

func TestShortOutageLeavesTheCommandRunning(t *testing.T) {
	s, proxy := siteBehindProxy(t)
	const lease = 8 * time.Second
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
	holder := s.StartProbe("lock a --lease-duration 3s")
	s.AwaitEntry("start", 1)
	waiter := s.StartProbe("lock a -E 0 --lease-duration 3s --connect-timeout 2s")
	s.AwaitSessions(2)
	proxy.Hold(faultproxy.Both)
	waiter.WantExit(69)
	holder.WantExit(75)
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
	s := e2e.NewSiteOn(t, testserver.RedisURL(redis))
	holder := s.StartProbe("lock a --renew-interval 200ms")
	s.AwaitEntry("start", 1)
	if _, err := testserver.RedisDo(t.Context(), redis, "DEL", "simba:lease:{a}"); err != nil {
		t.Fatal(err)
	}
	holder.WantExit(75)
	s.WantEvents("start", "terminated", "exit")
}
