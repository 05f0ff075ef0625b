//go:build unix

package e2e_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/doctor"
	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestOperating(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { checkRelease(t, parallelSite(t)) })
	for _, store := range stores {
		t.Run(store.name, func(t *testing.T) {
			t.Parallel()
			server := store.start(t)
			t.Run("release", func(t *testing.T) { checkRelease(t, e2e.NewSiteOn(t, server.url)) })
			if store.name == "ZooKeeper" {
				t.Run("release of a JVM node's lease", func(t *testing.T) { checkReleaseOfJVMLease(t, server) })
			}
			t.Run("doctor", func(t *testing.T) { checkDoctor(t, server) })
			if old, url := oldStoreOn(t, store.name, server); old != nil {
				t.Run("migrate", func(t *testing.T) { checkMigrate(t, e2e.NewSiteOn(t, url), old) })
			}
		})
	}
}

func decode[T any](t testing.TB, p *e2e.Process) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(p.Stdout()), &value); err != nil {
		t.Fatalf("%v printed %q: %v", p, p.Stdout(), err)
	}
	return value
}

func wantPrinted(t *testing.T, p *e2e.Process, texts ...string) {
	t.Helper()
	wantNoPassword(t, p)
	for _, text := range texts {
		if !strings.Contains(p.Stdout(), text) {
			t.Errorf("%v printed %q, which lacks %q", p, p.Stdout(), text)
		}
	}
}

func checkRelease(t *testing.T, s *e2e.Site) {
	const (
		renewInterval = 500 * time.Millisecond
		timings       = " --lease-duration 30s --renew-interval 500ms"
	)
	release := func(name string, token int64, flags ...string) *e2e.Process {
		return startRelease(s, name, token, flags...).Wait()
	}
	release("job", 1).WantExit(1).WantMessage("nobody holds job")

	holder := s.StartProbe("run job" + timings)
	starts := 1
	first := s.AwaitEntry("start", starts)
	wantNoPassword(t, release("job", first.Token+1).WantExit(1).WantMessage("token "+strconv.FormatInt(first.Token, 10)+",", "nothing was changed"))
	if held := s.Status("job").Leases; len(held) != 1 || held[0].Token != first.Token {
		t.Fatalf("a wrong token left %+v", held)
	}

	// The bound allows for the keep-alive's round trip, and for the signal.
	e2e.WithinAtBest(t, "from the release to the holder's TERM", renewInterval+100*time.Millisecond, func() time.Duration {
		old := s.AwaitEntry("start", starts)
		done := release("job", old.Token, "--now").WantExit(0)
		released := time.Now()
		wantPrinted(t, done.WantMessage("next keep-alive"), "Released job")
		took := s.AwaitEntry("terminated", starts).At.Sub(released)
		holder.AwaitOutput("taken_over")
		starts++
		if next := s.AwaitEntry("start", starts); next.Token <= old.Token {
			t.Errorf("token %d came after %d", next.Token, old.Token)
		}
		release("job", old.Token).WantExit(1).WantMessage("not " + strconv.FormatInt(old.Token, 10))
		return took
	})
	holder.Signal(syscall.SIGTERM).WantExit(0)

	// The holder is slow to stop, and the site fails the test if its successor starts first.
	locker := s.StartProbe("lock stuck --loss-grace 5s"+timings, "-linger", "1s")
	stuck := s.AwaitEntry("start", starts+1)
	successor := s.StartProbe("lock stuck"+timings, "-for", "0s")
	s.AwaitSessions(2)
	wantPrinted(t, release("stuck", stuck.Token).WantExit(0).WantMessage("let go"), "Released stuck")
	locker.WantExit(75)
	successor.WantExit(0)

	// A holder that cannot hear of it has until its deadline.
	frozen := s.StartProbe("lock frozen --lease-duration 4s", "-stubborn")
	unaware := s.AwaitEntry("start", starts+3)
	frozen.Signal(syscall.SIGSTOP)
	release("frozen", unaware.Token).WantExit(0)
	s.StartProbe("lock frozen -n", "-for", "0s").WantExit(0)
	frozen.Signal(syscall.SIGCONT).WantExit(75)

	// This command ends before any keep-alive could tell its holder.
	s.Run("lock", "brief", "--", "sh", "-c", `simba release brief --token "$SIMBA_TOKEN" --now && simba lock brief -n -- true`).
		WantExit(75).WantMessage("was lost")
}

func startRelease(s *e2e.Site, name string, token int64, flags ...string) *e2e.Process {
	return s.Start(append([]string{"release", name, "--token", strconv.FormatInt(token, 10)}, flags...)...)
}

// checkReleaseOfJVMLease frees a lease as a JVM node writes it.
func checkReleaseOfJVMLease(t *testing.T, server server) {
	tree := simba4.NewZooKeeper(t, server.Addr(), "jvm")
	tree.Create("/simba/leases/job", "", zk.FlagEphemeral)
	s := e2e.NewSiteOn(t, tree.URL)
	startRelease(s, "job", s.Status("job").Leases[0].Token, "--now").WantExit(0).WantMessage("two steps")
	s.Run("lock", "job", "-n", "--", "true").WantExit(0)
}

func checkDoctor(t *testing.T, server server) {
	s := e2e.NewSiteOn(t, server.url)
	examined := s.Run("doctor", "--json", "--lease-duration", "1m").WantExit(0)
	wantNoPassword(t, examined)
	if report := decode[doctor.Report](t, examined); !report.Fit || len(report.Checks) < 7 {
		t.Errorf("the report is %+v", report)
	}
	for cause, url := range server.refused {
		wantPrinted(t, s.Run("doctor", "--store", url).WantExit(1), cause, "is not fit")
		wantNoPassword(t, s.Run("release", "job", "--token", "1", "--store", url).WantExit(69).WantMessage(cause))
	}
}

func TestDoctorExitCodes(t *testing.T) {
	t.Parallel()
	url := testserver.RedisURL(testserver.StartForTest(t, testserver.DurableRedis()))
	s, db := e2e.NewSiteOn(t, url), simba4.NewRedis(t, url)
	s.Env = append(s.Env, "SIMBA_SESSION_LEASE_DURATION=1m")
	wantPrinted(t, s.Run("doctor", "--strict").WantExit(0), "a lease of 1m0s", "is fit for leases.")
	db.Do("CONFIG", "SET", "appendfsync", "everysec")
	wantPrinted(t, s.Run("doctor").WantExit(0), "warn", "Fix: Set appendonly yes and appendfsync always.")
	s.Run("doctor", "--strict").WantExit(1)
	db.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "1gb")
	wantPrinted(t, s.Run("doctor").WantExit(1), "Fix: Set maxmemory-policy noeviction.", "is not fit for leases.")
}

func TestOperatingUsage(t *testing.T) {
	s := parallelSite(t)
	nobody, url := startRedis(t).behindProxy(t)
	nobody.Refuse()
	for args, message := range map[string]string{
		"release job":                                  "--token is missing",
		"release job --token 0":                        "positive",
		"release \x01 --token 1":                       "invalid name",
		"doctor --renew-interval 1h":                   "renew",
		"doctor --store nowhere://":                    "nowhere",
		"migrate":                                      "check, apply or cleanup",
		"migrate check":                                "--from",
		"migrate check --dry-run":                      "unknown flag",
		"migrate apply --from=":                        "--from is empty",
		"migrate apply --from nowhere://":              "--from",
		"migrate cleanup --yes --name= --store " + url: "--name is empty",
		"migrate check --name [ --store " + url:        "malformed",
	} {
		wantNoPassword(t, s.Run(strings.Fields(args)...).WantExit(64).WantMessage(message))
	}
	e2e.NewSiteOn(t, "").Run("migrate", "check", "--from", url).WantExit(64).WantMessage("--store")

	failed := s.Run("migrate", "apply", "--json", "--from", url).WantExit(69).WantMessage(nobody.Addr())
	wantNoPassword(t, failed)
	if report := decode[migrationReport](t, failed); report.OK || !strings.Contains(report.Error, nobody.Addr()) {
		t.Errorf("the report is %+v", report)
	}
}
