package doctor

import (
	"errors"
	"flag"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/simba-go/simba/backend/mysql"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12") // The tests mostly wait for servers.
	m.Run()
}

// longLease makes any round trip on a loaded machine comfortable.
const longLease = time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *storeconn.Store {
	store, err := storeconn.Open(url)
	check(t, err)
	t.Cleanup(store.Close)
	return store
}

// execer returns a way to run statements on a SQL store.
func execer(t *testing.T, url string) func(statements ...string) {
	admin := open(t, url).SQL
	return func(statements ...string) {
		t.Helper()
		for _, statement := range statements {
			_, err := admin.DB().Exec(t.Context(), statement)
			check(t, err)
		}
	}
}

type verdict struct {
	Report
	t *testing.T
}

func examine(t *testing.T, url string) verdict { return examineFor(t, url, longLease) }

func examineFor(t *testing.T, url string, lease time.Duration) verdict {
	store, err := storeconn.Open(url)
	check(t, err)
	defer store.Close()
	return verdict{Examine(t.Context(), store, Options{Lease: lease, RenewInterval: lease / 3, StepTimeout: time.Minute}), t}
}

func (v verdict) finding(name string) Finding {
	for _, c := range v.Checks {
		if c.Name == name {
			return c.Finding
		}
	}
	return Finding{}
}

func (v verdict) has(name string, status Status, detail string) verdict {
	v.t.Helper()
	found := v.finding(name)
	if found.Status != status || !strings.Contains(found.Detail, detail) || (found.Fix == "") != (status == OK) || status == Fail && v.Fit {
		v.t.Errorf("%s should be %s with %q, and have a fix unless it is ok:\n%s", name, status, detail, v)
	}
	return v
}

func (v verdict) isHealthy(checks string) verdict {
	v.t.Helper()
	var names []string
	for _, c := range v.Checks {
		names = append(names, c.Name)
	}
	if !v.Fit || !v.AllOK() || strings.Join(names, " ") != checks {
		v.t.Errorf("these should all be ok: %s\n%s", checks, v)
	}
	return v.has("records", OK, ": 0") // The scratch name's is gone.
}

func (v verdict) String() string {
	var text strings.Builder
	return errors.Join(v.WriteText(&text), errors.New(text.String())).Error()
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	url := "sqlite:" + filepath.Join(t.TempDir(), "simba.db")
	examine(t, url+"?create-schema=false").has("schema", Fail, "tables are missing").has("privileges", Fail, "open a session").
		has("round-trip", Unknown, "").has("clock", Unknown, "")
	examine(t, url).isHealthy("reach round-trip privileges clock schema recovery stamps records")

	exec := execer(t, url)
	exec(`DROP TABLE simba_ticket`)
	examine(t, url+"?create-schema=false").has("schema", Warn, "simba_ticket is missing").has("privileges", Warn, "in no order")
	exec(`WITH RECURSIVE n (i) AS (SELECT 100001 UNION ALL SELECT i + 1 FROM n WHERE i < 200000) INSERT INTO simba_lease SELECT i, '', 1 FROM n`,
		`DROP TABLE simba_state`)
	found := examine(t, url+"?create-schema=false").has("records", Warn, "100000").has("schema", Warn, "simba_state is missing").
		has("privileges", Warn, "checkpoints").has("clock", Unknown, "")
	if !found.Fit || found.AllOK() {
		t.Errorf("warnings should leave a store fit:\n%s", found)
	}
	exec(`ALTER TABLE simba_lease RENAME COLUMN token TO price`)
	examine(t, url).has("reach", OK, "").has("schema", Fail, "not Simba's")
	examine(t, "sqlite:"+t.TempDir()).has("reach", Fail, "directory")
}

func TestStampAboveEveryTokenIsFoundAndMended(t *testing.T) {
	t.Parallel()
	checkStampIsMended(t, "sqlite:"+filepath.Join(t.TempDir(), "simba.db"))
}

// checkStampIsMended runs the fix as it is printed: for a name with no lease row, and then with one.
func checkStampIsMended(t *testing.T, url string) {
	examine(t, url).has("stamps", OK, "")
	exec := execer(t, url)
	for _, copyState := range []string{
		`INSERT INTO simba_state (name, slot, token, seq, value) VALUES ('copied', 'checkpoint', 4000000000000000, 1, '')`,
		`UPDATE simba_state SET token = token + 5`,
	} {
		exec(copyState)
		_, statement, _ := strings.Cut(examine(t, url).has("stamps", Fail, `"copied"`).finding("stamps").Fix, ", run ")
		exec(statement)
		examine(t, url).has("stamps", OK, "")
	}
}

func TestSlowAnswerIsNotTakenForSkew(t *testing.T) {
	asked := time.Now()
	for offset, wanted := range map[time.Duration]Status{-2 * time.Second: Warn, 0: OK, 5 * time.Second: OK, 7 * time.Second: Warn} {
		if found := judgeClock(asked, asked.Add(5*time.Second), asked.Add(offset)); found.Status != wanted {
			t.Errorf("a store's time %v after asking gives %+v", offset, found)
		}
	}
}
