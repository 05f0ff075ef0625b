package servertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

const thousand = "WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999) "

func (d *database) addFreeRows(prefix string, thousands int, token int64) {
	d.exec(fmt.Sprintf("INSERT INTO simba_lease "+thousand+"SELECT CONCAT('%s', a.n, '-', b.n), '', %d FROM d a, d b WHERE a.n < %d", prefix, token, thousands))
}

func (d *database) leaseNames() (names []string) {
	rows := must(d.administratorsDB.Query("SELECT name FROM simba_lease WHERE " + usersRows + " ORDER BY name"))(d.t)
	defer rows.Close()
	for rows.Next() {
		var name string
		check(d.t, rows.Scan(&name))
		names = append(names, name)
	}
	check(d.t, rows.Err())
	return names
}

func TestOnlyOldFreeRecordsWithoutStateAreDeleted(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		live := open(t, d.store())
		old, recent := time.Now().Add(-2*time.Hour).UnixMicro(), time.Now().Add(-10*time.Minute).UnixMicro()
		d.exec(strings.NewReplacer("OLD", fmt.Sprint(old), "RECENT", fmt.Sprint(recent), "LIVE", live.ID()).Replace(`INSERT INTO simba_lease VALUES
			('~old', '', OLD), ('~orphan', 'gone', OLD), ('~held', 'LIVE', OLD), ('~recent', '', RECENT), ('~counted', '', 42), ('~ahead', '', 9000000000000000000),
			('~state', '', OLD), ('~locked', '', OLD), ('plain', '', OLD), ('@own', '', OLD)`),
			"INSERT INTO simba_state VALUES ('~state', 'x', 1, 1, '')")
		expectAfterOpening := func(d *database, want string) {
			t.Helper()
			open(t, openURL(t, d.url()))
			if got := d.leaseNames(); !slices.Equal(got, strings.Fields(want)) {
				t.Errorf("the names are %v, want %s", got, want)
			}
		}
		expectAfterOpening(d.unprivileged(coreTables...), "plain ~ahead ~counted ~held ~locked ~old ~orphan ~recent ~state")
		tx := d.begin("SELECT 1 FROM simba_lease WHERE name = '~locked' FOR UPDATE")
		expectAfterOpening(d, "plain ~ahead ~counted ~held ~locked ~recent ~state")
		check(t, tx.Rollback())
		expectAfterOpening(d.with("keep-names", "1m"), "~ahead ~counted ~held ~state")
		d.exec("DROP TABLE simba_state")
		expectAfterOpening(d.with("create-schema", "false"), "~ahead ~counted ~held")
		if d.number("SELECT count(*) FROM simba_lease WHERE name = '@own'") != 1 {
			t.Error("a record of Simba's own was deleted")
		}
	})
}

func TestSweepGoesOnUntilNoNameIsLeft(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		check(t, applySchema(t, d.store()))
		d.addFreeRows("old-", 2, time.Now().Add(-time.Hour).UnixMicro())
		n := open(t, openURL(t, d.with("keep-names", "1s").url()))
		if left := len(d.leaseNames()); left != 2000-256 {
			t.Errorf("opening left %d of 2000 records, want one step's less", left)
		}
		first := n.cycle(numbered("one-off-", 600)...)[0]
		eventually(t, "releases alone have all records swept", func() bool {
			n.cycle("busy")
			return len(d.leaseNames()) <= 1
		})
		n.winAfter(first)
	})
}

func TestListReadsNoFreeRows(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, d *database) {
		tagged := pick(d, d.with("application_name", "planned"), d)
		stores := []backend.Backend{openURL(t, tagged.url()), tagged.store()}
		open(t, stores[0]).win("job")
		listAll := func() {
			for _, store := range slices.Repeat(stores, 8) {
				if listed := must(store.(backend.Lister).List(limited(t), backend.ListRequest{Slot: "x"}))(t); len(listed.Holders) != 1 {
					t.Fatalf("the listing is %+v", listed)
				}
			}
		}
		listAll()
		d.addFreeRows("free-", *tableRows/1000, 1)
		before, began := pick(d, 0, d.rowsRead()), time.Now()
		listAll()
		t.Log("16 listings took", time.Since(began))
		if read := d.rowsReadByEnded() - before; read >= int64(*tableRows)/2 {
			t.Errorf("listing read %d rows, in a table of %d", read, *tableRows)
		}
	})
}
