package sqlite_test

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/sqlite"
)

func exec(t testing.TB, db *sql.DB, statement string, args ...any) {
	t.Helper()
	if _, err := db.Exec(statement, args...); err != nil {
		t.Fatal(err)
	}
}

func openSession(t testing.TB, store backend.Backend) backend.Session {
	t.Helper()
	res, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	return res.Session
}

func TestKeepAlivesSweepOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := connect(t, newPath(t)+"?_pragma=synchronous(OFF)")
		session := openSession(t, sqlite.New(db))
		exec(t, db, `INSERT INTO simba_member VALUES ('g', ?)`, session.ID())
		rowsAfter := func(wait time.Duration) (rows int) {
			time.Sleep(wait)
			if _, err := session.KeepAlive(t.Context(), backend.KeepAliveRequest{}); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if err := db.QueryRow(`SELECT (SELECT count(*) FROM simba_session) + (SELECT count(*) FROM simba_member)`).Scan(&rows); err != nil {
				t.Fatal(err)
			}
			return rows
		}
		exec(t, db, `WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 300) INSERT INTO simba_session SELECT 'dead' || n, 1, '' FROM d`)
		exec(t, db, `INSERT INTO simba_member SELECT 'g', session_id FROM simba_session WHERE expires_at = 1`)
		got := []int{rowsAfter(59 * time.Second), rowsAfter(time.Second), rowsAfter(59 * time.Second), rowsAfter(time.Second)}
		if want := []int{2 * 301, 2 * (301 - 256), 2 * (301 - 256), 2}; !slices.Equal(got, want) {
			t.Errorf("the tables had %v rows, want %v", got, want)
		}
	})
}

func TestLockedFileIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	db, other := connect(t, path), connect(t, path)
	db.SetMaxOpenConns(1)
	other.SetMaxOpenConns(1)
	store, req := sqlite.New(db, sqlite.WithQueryTimeout(time.Second)), backend.HoldersRequest{Names: []string{"job"}}
	exec(t, db, "CREATE TABLE unrelated (n)")
	_, err := store.Holders(t.Context(), req)
	check(t, err)
	exec(t, other, sqlite.Schema()+"BEGIN EXCLUSIVE")
	if res, err := store.Holders(t.Context(), req); err == nil {
		t.Errorf("a locked file gave %+v", res)
	}
}

// SQLite keeps any value in any column, and another program's tables may allow nulls.
func TestDamagedRowFailsItsNameAlone(t *testing.T) {
	t.Parallel()
	db := connect(t, newPath(t)+"?_pragma=synchronous(OFF)")
	exec(t, db, strings.ReplaceAll(sqlite.Schema(), "NOT NULL", ""))
	exec(t, db, `INSERT INTO simba_session VALUES ('vague', 'soon', ''), ('foreign', 9e15, '%zz=&&=')`)
	exec(t, db, `INSERT INTO simba_lease VALUES ('word', '', 'seven'), ('fraction', '', 1.5), ('no-token', '', NULL),
		('no-session', NULL, 1), ('negative', '', -1), ('vague', 'vague', 1), ('zero', 'foreign', 0), ('theirs', 'foreign', 7)`)
	exec(t, db, `INSERT INTO simba_state VALUES ('sound', 'x', 'one', 1, '')`)
	damaged := []string{"word", "fraction", "no-token", "no-session", "negative", "vague", "zero"}
	names := append([]string{"sound", "theirs"}, damaged...)
	store := sqlite.New(db)
	session := openSession(t, store)

	acquired, err := session.Acquire(t.Context(), backend.AcquireRequest{Names: names})
	if err != nil || acquired.Answers[0].Outcome != backend.Granted || acquired.Answers[1].Outcome != backend.Held {
		t.Fatalf("got %+v and %v", acquired, err)
	}
	read, err := store.Holders(t.Context(), backend.HoldersRequest{Names: names, Metadata: true})
	if err != nil || len(read.Holders) != 2 {
		t.Fatalf("got %+v and %v", read, err)
	}
	for i, name := range damaged {
		answer := acquired.Answers[2+i]
		for _, err := range []error{answer.Err, read.Damaged[name]} {
			if answer.Outcome != backend.Failed || !errors.Is(err, backend.ErrRefused) || !strings.Contains(err.Error(), `"`+name+`" in simba_lease is damaged`) {
				t.Errorf("%s gave %+v and %v", name, answer, err)
			}
		}
	}
	if kept, err := session.KeepAlive(t.Context(), backend.KeepAliveRequest{}); err != nil || len(kept.Leases) != 1 {
		t.Errorf("the keep-alive gave %+v and %v", kept, err)
	}
	_, err = session.(backend.StateStore).ReadState(t.Context(), backend.ReadStateRequest{Name: "sound", Slot: "x"})
	if !errors.Is(err, backend.ErrRefused) || !strings.Contains(err.Error(), "simba_state is damaged") {
		t.Errorf("reading damaged state gave %v", err)
	}
	listed, err := store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "x"})
	if err != nil || listed.Damaged["sound"] == nil || listed.Damaged["vague"] == nil || listed.Holders["theirs"].Token != 7 {
		t.Errorf("the listing gave %+v and %v", listed, err)
	}
}
