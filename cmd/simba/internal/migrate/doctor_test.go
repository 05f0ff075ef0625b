package migrate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/doctor"
	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func wantLeftovers(t *testing.T, url string, status doctor.Status, detail string) {
	t.Helper()
	found := migrate.Leftovers(open(t, url), migrate.Options{StepTimeout: time.Minute}).Run(t.Context())
	if found.Status != status || !strings.Contains(found.Detail, detail) || (found.Fix == "") != (status == doctor.OK) {
		t.Errorf("%+v should be %s with %q, and have a fix unless it is ok", found, status, detail)
	}
}

func TestLeftoversAtEachStage(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"report": 7})
		stop := s.Hold("report", "a")
		wantLeftovers(t, s.url, doctor.Fail, "active")
		stop()
		if strings.HasPrefix(s.url, "redis") {
			wantLeftovers(t, s.url, doctor.Warn, "not been carried")
		}
		s.run(apply, plain).succeeds()
		wantLeftovers(t, s.url, doctor.Warn, "idle 4.x data")
		s.run(cleanup, plain).succeeds()
		wantLeftovers(t, s.url, doctor.OK, "no 4.x data")
	})
}

func TestLeftoversThatCollideOrCannotBeRead(t *testing.T) {
	onMySQL(t, func(t *testing.T, s site, db *simba4.MySQL) {
		wantLeftovers(t, s.url, doctor.Fail, "simba_member")
		s.run(apply, plain).succeeds()
		user := "app" + newPlace()
		db.Exec(`CREATE USER ` + user + ` IDENTIFIED BY '` + testserver.SQLPassword + `'`)
		db.Exec(`GRANT SELECT ON simba_member TO ` + user)
		wantLeftovers(t, strings.Replace(s.url, "//root:", "//"+user+":", 1), doctor.Unknown, "denied")
	})
}

func TestLeftoversOnZooKeeper(t *testing.T) {
	t.Parallel()
	s, _ := zooKeeperSite(t)
	as := func(password string) string { return strings.Replace(s.url, "//", "//app:"+password+"@", 1) }
	newNode(t, as("right"), time.Minute).take("report")
	wantLeftovers(t, as("right"), doctor.OK, "no 4.x data")
	wantLeftovers(t, as("wrong"), doctor.Unknown, "")

	s, _ = zooKeeperSite(t)
	s.Hold("leases", "a")
	wantLeftovers(t, s.url, doctor.Fail, "active")
}
