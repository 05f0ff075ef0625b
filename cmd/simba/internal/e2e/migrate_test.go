//go:build unix

package e2e_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

type migrationReport struct {
	migrate.Summary
	Records []migrate.Record
	Error   string
}

// oldStoreOn makes a part of the server for 4.x, unless 4.x never ran on its kind.
func oldStoreOn(t *testing.T, kind string, s server) (_ simba4.Store, url string) {
	switch kind {
	case "MySQL", "MariaDB":
		old := simba4.NewMySQL(t, s.Addr(), "old")
		return old, old.URL
	case "Redis":
		url = strings.Replace(s.url, "?", "/1?", 1)
		return simba4.NewRedis(t, strings.TrimSuffix(url, throwaway)), url
	case "ZooKeeper":
		old := simba4.NewZooKeeper(t, s.Addr(), "old")
		return old, old.URL
	}
	return nil, ""
}

func nextToken(t *testing.T, s *e2e.Site, name string) int64 {
	token, err := strconv.ParseInt(strings.TrimSpace(s.Run("lock", name, "-c", "echo $SIMBA_TOKEN").WantExit(0).Stdout()), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

// checkMigrate follows docs/migrating.md.
func checkMigrate(t *testing.T, s *e2e.Site, old simba4.Store) {
	run := func(args string, code int) *e2e.Process {
		t.Helper()
		return s.Run(strings.Fields("migrate " + args)...).WantExit(code)
	}
	old.Leave(map[string]int64{"report": simba4.High, "sweep": 7})
	old.Join("billing", "node-a")()
	stop := old.Hold("report", "node-b\x1b[2J")
	wantPrinted(t, run("check", 1), "report", "sweep", "billing", `ACTIVE: "node-b\x1b[2J"`, "cannot be seen", "Stop every 4.x node")
	wantPrinted(t, run("apply", 1), "Nothing was changed")
	wantPrinted(t, run("cleanup --yes", 1), "Nothing was changed")
	stop()

	before := old.Dump()
	planned := decode[migrationReport](t, run("apply --dry-run --json --name rep*", 0))
	if len(planned.Records) != 1 || planned.Records[0].Name != "report" || !planned.DryRun || !slices.Equal(old.Dump(), before) {
		t.Fatalf("a dry run changed the store, or reported %+v", planned)
	}
	wantPrinted(t, run("apply", 0), "To roll back:", "Start the 5.x nodes")
	wantPrinted(t, run("check", 0), "carried")
	if last, next := planned.Records[0].Token, nextToken(t, s, "report"); last == 0 || next <= last {
		t.Errorf("token %d came after %d", next, last)
	}

	before = old.Dump()
	wantPrinted(t, run("cleanup", 64).WantMessage("--yes"), "report")
	wantPrinted(t, run("cleanup --dry-run --yes", 0), "report", "Nothing was deleted")
	if !slices.Equal(old.Dump(), before) {
		t.Error("cleanup changed the store without consent")
	}
	wantPrinted(t, run("cleanup --yes", 0), "report", "Delete the 4.x records (3)")
	if left := run("check --json", 0).Stdout(); !strings.HasPrefix(left, `{"records":[],"ok":true,`) {
		t.Errorf("after the cleanup, check printed %s", left)
	}
}

func TestMigrateFromAnotherStoreIsKilledAndRunAgain(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "sqlite:simba.db")
	const mutexes = 1500
	server := startRedis(t)
	old := simba4.NewRedis(t, server.url)
	old.Leave(simba4.Numbered(mutexes))
	report := func(args ...string) migrationReport {
		return decode[migrationReport](t, s.Run(append(args, "--json", "--from", server.url)...).WantExit(0))
	}
	report("migrate", "check")
	report("migrate", "apply", "--dry-run")
	if _, err := os.Stat(s.Path("simba.db")); !os.IsNotExist(err) {
		t.Errorf("reading made the new store's file: %v", err)
	}
	wantPrinted(t, s.Run("migrate", "cleanup", "--yes", "--from", server.url).WantExit(1), "have not been carried")

	// The delay leaves time to kill a run between two pages.
	slow, slowURL := server.behindProxy(t)
	slow.Delay(faultproxy.ToClient, 200*time.Millisecond)
	applying := s.Start("migrate", "apply", "--from", slowURL).AwaitOutput("raised")
	slow.Hold(faultproxy.Both)
	applying.Signal(syscall.SIGKILL).WantMessage("records so far")
	if c := report("migrate", "apply").Counts; c.Carried != mutexes || c.Raised == 0 || c.Raised == mutexes {
		t.Errorf("the second apply should finish what the first began: %+v", c)
	}

	slow.Heal()
	deletion := slow.DropNextReply("'DEL'")
	cleaning := s.Start("migrate", "cleanup", "--yes", "--from", slowURL)
	select {
	case <-deletion.Answered():
	case <-time.After(e2e.Patience):
		t.Fatal("nothing was deleted")
	}
	cleaning.Signal(syscall.SIGKILL).Wait()
	e2e.Await(t, "the server's hanging up", func() bool { return slow.Stats().Open == 0 })
	if c := report("migrate", "cleanup", "--yes").Counts; c.Deleted == 0 || c.Deleted == mutexes || len(old.Dump()) > 0 {
		t.Errorf("the second cleanup should finish what the first began: %+v", c)
	}
	if next := nextToken(t, s, "job-1500"); next <= simba4.High+mutexes {
		t.Errorf("token %d came after %d", next, simba4.High+mutexes)
	}
}
