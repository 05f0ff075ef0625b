package servertest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

// onEachPool is onEach with a store on a URL's pool, and with one on the user's.
// Their statements differ, as do those for one name and for several.
func onEachPool(t *testing.T, test func(t *testing.T, d *database, store backend.Backend)) {
	onEach(t, func(t *testing.T, d *database) {
		users := d
		if d.product == mariaDB {
			users = d.with("sql_mode", "'SIMULTANEOUS_ASSIGNMENT'")
		}
		test(t, d, openURL(t, d.url()))
		d.exec("DELETE FROM simba_lease")
		t.Log("from here on, the pool is the user's")
		test(t, d, users.store())
	})
}

func TestExpiredSessionIsGrantedNothing(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		open(t, store)
		d.exec("INSERT INTO simba_lease VALUES ('released', '', 1)")
		// A name that was asked for before may get another statement.
		for _, names := range [][]string{{"new"}, {"new"}, {"released"}, {"released"}, {"new", "released"}} {
			n := open(t, store)
			d.expire(n)
			if res, err := n.Acquire(limited(t), backend.AcquireRequest{Names: names}); !errors.Is(err, backend.ErrSessionExpired) {
				t.Errorf("%v gave %+v and %v, want ErrSessionExpired", names, res, err)
			}
		}
		if written := d.number("SELECT count(*) FROM simba_lease WHERE session_id <> '' OR token <> 1"); written != 0 {
			t.Errorf("%d rows were written", written)
		}
	})
}

func TestEachKindOfRowIsAnsweredAloneAndInABatch(t *testing.T) {
	// Grants and refusals alternate, so that nothing carries over from row to row.
	rows := []struct {
		name, session string
		token         int64
		want          backend.Outcome
		tokenAfter    int64
	}{
		{"a-released", "", 5, backend.Granted, 6},
		{"b-theirs", "rival", 6, backend.Held, 6},
		{"c-new", "absent", 0, backend.Granted, 1},
		{"d-ours", "own", 1, backend.AlreadyGranted, 1},
		{"e-last", "", math.MaxInt64 - 1, backend.Granted, math.MaxInt64},
		{"f-spent", "", math.MaxInt64, backend.Failed, math.MaxInt64},
		{"g-zero", "", 0, backend.Granted, 1},
		{"h-negative", "", -1, backend.Failed, -1},
		{"i-orphan", "not a session's id", 3, backend.Granted, 4},
		{"j-held-with-zero", "rival", 0, backend.Failed, 0},
	}
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		n := open(t, store)
		ids := strings.NewReplacer("own", n.ID(), "rival", open(t, store).ID())
		for _, size := range []int{1, len(rows)} {
			var (
				names   []string
				answers []backend.Answer
			)
			for _, row := range rows {
				name := fmt.Sprint(size, row.name)
				if names = append(names, name); row.session != "absent" {
					d.exec(fmt.Sprintf("INSERT INTO simba_lease VALUES ('%s', '%s', %d)", name, strings.ReplaceAll(ids.Replace(row.session), "'", "''"), row.token))
				}
			}
			for batch := range slices.Chunk(names, size) {
				answers = append(answers, n.ask(batch...)...)
			}
			for i, row := range rows {
				got, where := answers[i], " FROM simba_lease WHERE name = '"+names[i]+"'"
				wantOurs := row.want == backend.Granted || row.want == backend.AlreadyGranted
				isOurs := d.number("SELECT count(*)"+where+" AND session_id = '"+n.ID()+"'") == 1
				if token := d.number("SELECT token" + where); got.Outcome != row.want || isOurs != wantOurs || token != row.tokenAfter || wantOurs && got.Token != token {
					t.Errorf("%s gave %+v; its token is now %d, and ours is %v", names[i], got, token, isOurs)
				}
			}
		}
	})
}

func TestLockedRowIsNeverWaitedFor(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		n := open(t, store)
		n.ask("held", "released", "other")
		n.release(backend.Lease{Name: "released", Token: 1})
		const lock = "SELECT 1 FROM simba_lease WHERE name = '%s' FOR UPDATE"
		tx := d.begin(fmt.Sprintf(lock, "held"), fmt.Sprintf(lock, "released"))
		defer func() { check(t, tx.Rollback()) }()
		held := backend.Lease{Name: "held", Token: 1}
		for _, leases := range [][]backend.Lease{{held}, {{Name: "other", Token: 1}, held}} {
			if busy := n.release(leases...); !slices.Equal(busy, []string{"held"}) {
				t.Errorf("releasing %v found %v busy", leases, busy)
			}
		}
		n.expect("released", backend.Busy, 0)
		// A short cut that fails at the last name has granted the others nothing.
		want := []backend.Answer{{Outcome: backend.Granted, Token: 1}, {Outcome: backend.Granted, Token: 2}, {Outcome: backend.Busy}}
		for i, got := range n.ask("new", "other", "released") {
			if got.Outcome != want[i].Outcome || got.Token != want[i].Token {
				t.Errorf("answer %d is %+v, want %+v", i, got, want[i])
			}
		}
		if held := n.keepAlive().Leases; len(held) != 3 {
			t.Errorf("the session holds %v", held)
		}
	})
}

func TestNameWhoseRowWasDeletedIsGrantedAgain(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		n := open(t, store)
		n.cycle("job")
		d.exec("DELETE FROM simba_lease")
		n.expect("job", backend.Granted, 1)
	})
}

func TestBatchOfTheLongestNames(t *testing.T) {
	onEachPool(t, func(t *testing.T, _ *database, store backend.Backend) {
		n := open(t, store)
		names := numbered(strings.Repeat("n", 125), 300)
		n.cycle(names...)
		n.expect(names[299], backend.Granted, 2)
	})
}
