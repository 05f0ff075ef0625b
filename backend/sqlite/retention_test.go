package sqlite_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/sqlite"
)

func TestOldNamesAreDeletedUntilNoneIsLeft(t *testing.T) {
	t.Parallel()
	db := connect(t, newPath(t)+"?_pragma=synchronous(OFF)&_pragma=busy_timeout(60000)")
	exec(t, db, sqlite.Schema())
	exec(t, db, fmt.Sprintf(`WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 1000)
		INSERT INTO simba_lease SELECT 'old' || n, iif(n %% 2, '', 'gone'), %d FROM d`, time.Now().Add(-time.Minute).UnixMicro()))
	exec(t, db, `INSERT INTO simba_lease VALUES ('counted', '', 42); INSERT INTO simba_state VALUES ('old7', 'x', 1, 1, '')`)
	session := openSession(t, sqlite.New(db, sqlite.WithKeepNames(time.Second)))
	defer session.Close(t.Context())
	win(t, session, "held")
	for left, giveUp := "", time.Now().Add(time.Minute); left != "counted held old7"; time.Sleep(10 * time.Millisecond) {
		_, err := session.KeepAlive(t.Context(), backend.KeepAliveRequest{})
		check(t, err)
		check(t, db.QueryRow(`SELECT group_concat(name, ' ' ORDER BY name) FROM simba_lease WHERE name NOT LIKE '@%'`).Scan(&left))
		if time.Now().After(giveUp) {
			t.Fatal("these are left: ", left)
		}
	}
}

// A listing reads no free row, so it should take no longer among many.
func BenchmarkListAmongFreeRows(b *testing.B) {
	for _, free := range []int{1, 200_000} {
		b.Run(fmt.Sprint(free), func(b *testing.B) {
			db := connect(b, newPath(b)+"?_pragma=synchronous(OFF)")
			store := sqlite.New(db)
			win(b, openSession(b, store), "job")
			exec(b, db, `WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < ?) INSERT INTO simba_lease SELECT n, '', 1 FROM d`, free)
			for b.Loop() {
				_, err := store.(backend.Lister).List(b.Context(), backend.ListRequest{Slot: "x"})
				check(b, err)
			}
		})
	}
}

func TestBadWaitOrRetentionIsRefused(t *testing.T) {
	t.Parallel()
	db := connect(t, newPath(t))
	for parameter, option := range map[string]sqlite.Option{
		"recovery-wait": sqlite.WithRecoveryWait(-time.Second),
		"keep-names":    sqlite.WithKeepNames(time.Millisecond),
	} {
		_, urlErr := backend.Open("local?" + parameter + "=soon")
		for _, err := range []error{urlErr, sqlite.New(db, option).(backend.Validator).Validate()} {
			if err == nil || !strings.Contains(err.Error(), parameter+" is ") {
				t.Errorf("got %v, want an error about %s", err, parameter)
			}
		}
	}
}
