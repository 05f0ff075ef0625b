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
		if written := d.number("SELECT count(*) FROM simba_lease WHERE (session_id <> '' OR token <> 1) AND " + usersRows); written != 0 {
			t.Errorf("%d rows were written", written)
		}
	})
}

func TestEachKindOfRowIsAnsweredAloneAndInABatch(t *testing.T) {
	// Free and held names alternate, so that nothing carries over from row to row.
	const (
		fromClock = 0
		ahead     = 1 << 60
	)
	rows := []struct {
		name, session string
		token         int64
		want          backend.Outcome
		tokenAfter    int64
	}{
		{"a-released", "", 5, backend.Granted, fromClock},
		{"b-theirs", "rival", 6, backend.Held, 6},
		{"c-new", "absent", 0, backend.Granted, fromClock},
		{"d-ours", "own", 1, backend.AlreadyGranted, 1},
		{"e-last", "", math.MaxInt64 - 1, backend.Granted, math.MaxInt64},
		{"f-spent", "", math.MaxInt64, backend.Failed, math.MaxInt64},
		{"g-zero", "", 0, backend.Granted, fromClock},
		{"h-negative", "", -1, backend.Failed, -1},
		{"i-orphan", "not a session's id", 3, backend.Granted, fromClock},
		{"j-held-with-zero", "rival", 0, backend.Failed, 0},
		{"k-ahead", "", ahead, backend.Granted, ahead + 1},
		{"l-new", "absent", 0, backend.Granted, fromClock},
		{"m-orphan-ahead", "gone", ahead, backend.Granted, ahead + 1},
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
				if row.tokenAfter == fromClock && isNewGrant(got, row.token) {
					row.tokenAfter = got.Token
				}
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
		won := n.winAll("held", "released", "other")
		held, other := won[0], won[2]
		n.release(won[1])
		const lock = "SELECT 1 FROM simba_lease WHERE name = '%s' FOR UPDATE"
		tx := d.begin(fmt.Sprintf(lock, "held"), fmt.Sprintf(lock, "released"))
		defer func() { check(t, tx.Rollback()) }()
		for _, leases := range [][]backend.Lease{{held}, {other, held}} {
			if busy := n.release(leases...); !slices.Equal(busy, []string{"held"}) {
				t.Errorf("releasing %v found %v busy", leases, busy)
			}
		}
		n.expect("released", backend.Busy, 0)
		// A short cut that fails at the last name has granted the others nothing.
		if got := n.ask("new", "other", "released"); !isNewGrant(got[0], 0) || !isNewGrant(got[1], other.Token) || got[2].Outcome != backend.Busy {
			t.Errorf("got %+v, want two grants and a busy name", got)
		}
		if held := n.keepAlive().Leases; len(held) != 3 {
			t.Errorf("the session holds %v", held)
		}
	})
}

func TestNameWhoseRowWasDeletedIsGrantedAgain(t *testing.T) {
	onEachPool(t, func(t *testing.T, d *database, store backend.Backend) {
		n := open(t, store)
		before := n.cycle("job")[0]
		d.exec("DELETE FROM simba_lease WHERE name = 'job'")
		n.winAfter(before)
	})
}

func TestBatchOfTheLongestNames(t *testing.T) {
	onEachPool(t, func(t *testing.T, _ *database, store backend.Backend) {
		n := open(t, store)
		names := numbered(strings.Repeat("n", 125), 300)
		n.winAfter(n.cycle(names...)[299])
	})
}
