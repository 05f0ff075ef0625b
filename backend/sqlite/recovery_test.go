package sqlite_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	process "os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/sqlite"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func removeAll(t *testing.T, path string, suffixes ...string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open database be removed")
	}
	for _, suffix := range suffixes {
		check(t, os.RemoveAll(path+suffix))
	}
}

func TestRecoveryConformance(t *testing.T) {
	t.Parallel()
	backendtest.RunRecovery(t, func(t *testing.T) backendtest.Forgetful {
		path := newPath(t)
		return backendtest.Forgetful{
			Connect: func() backend.Backend { return open(t, "sqlite:"+path) },
			Forget: func() {
				exec(t, connect(t, path+"?_pragma=busy_timeout(60000)"), "DELETE FROM simba_lease; DELETE FROM simba_session")
			},
		}
	}, backendtest.WithClockTokens())
}

func acquire(t testing.TB, session backend.Session, name string) (backend.Lease, error) {
	res, err := session.Acquire(t.Context(), backend.AcquireRequest{Names: []string{name}})
	if err == nil && res.Answers[0].Outcome != backend.Granted {
		err = fmt.Errorf("%s gave %+v", name, res.Answers[0])
	}
	if err != nil {
		return backend.Lease{}, err
	}
	return backend.Lease{Name: name, Token: res.Answers[0].Token}, nil
}

func win(t testing.TB, session backend.Session, name string) backend.Lease {
	t.Helper()
	lease, err := acquire(t, session, name)
	check(t, err)
	return lease
}

func expectWait(t *testing.T, who string, store backend.Backend) {
	t.Helper()
	if _, err := acquire(t, openSession(t, store), "job"); !errors.As(err, new(*backend.RecoveringError)) {
		t.Errorf("%s got %v, want a wait", who, err)
	}
}

func expectOver(t *testing.T, session backend.Session) {
	t.Helper()
	if _, err := session.KeepAlive(t.Context(), backend.KeepAliveRequest{}); !errors.Is(err, backend.ErrSessionExpired) {
		t.Errorf("the keep-alive gave %v, want ErrSessionExpired", err)
	}
}

// backUp copies a database that is in use, sessions and all.
func backUp(t *testing.T, path string) string {
	db := connect(t, path)
	exec(t, db, "VACUUM INTO ?", path+".saved")
	check(t, db.Close())
	db = connect(t, path+".saved")
	exec(t, db, "PRAGMA journal_mode = WAL")
	check(t, db.Close())
	return path + ".saved"
}

var mishaps = map[string]func(t *testing.T, path, saved string){
	"deleted":              func(t *testing.T, path, _ string) { removeAll(t, path, "") },
	"deleted with journal": func(t *testing.T, path, _ string) { removeAll(t, path, "", "-wal", "-shm") },
	"replaced": func(t *testing.T, path, saved string) {
		removeAll(t, path)
		if !sqlite.KeepsLabels(saved) {
			t.Skip("without extended attributes, the old journal must be removed by hand")
		}
		check(t, os.Rename(saved, path))
	},
	"replaced with journal": func(t *testing.T, path, saved string) {
		removeAll(t, path, "-wal", "-shm")
		check(t, os.Rename(saved, path))
	},
}

func TestClientsGoOnTogetherInTheNewFile(t *testing.T) {
	t.Parallel()
	stores := map[string]func(t *testing.T, path string) backend.Backend{
		"URL": func(t *testing.T, path string) backend.Backend { return open(t, "sqlite:"+path) },
		"user's pool": func(t *testing.T, path string) backend.Backend {
			return sqlite.New(connect(t, path+"?_pragma=journal_mode(WAL)"))
		},
	}
	for event, mishap := range mishaps {
		for kind, newStore := range stores {
			t.Run(event+", "+kind, func(t *testing.T) {
				t.Parallel()
				path := newPath(t)
				first, second := newStore(t, path), newStore(t, path)
				holder, rival := openSession(t, first), openSession(t, second)
				saved := backUp(t, path)
				held := win(t, holder, "job")
				mishap(t, path, saved)

				if _, err := acquire(t, rival, "other"); !errors.Is(err, backend.ErrSessionExpired) {
					t.Errorf("an acquire in the old file gave %v, want ErrSessionExpired", err)
				}
				expectWait(t, "the rival", second)
				// Only now does the holder close the old file, beside the new one's journal.
				expectOver(t, holder)
				if res, err := holder.Release(t.Context(), backend.ReleaseRequest{Leases: []backend.Lease{held}}); err != nil || !slices.Equal(res.Lost, []string{"job"}) {
					t.Errorf("the release gave %+v and %v, want a loss", res, err)
				}
				check(t, holder.Close(t.Context()))
				expectWait(t, "the old holder", first)
				expectWait(t, "a newcomer", newStore(t, path))

				next := win(t, openSession(t, open(t, "sqlite:"+path+"?recovery-wait=0")), "job")
				for _, store := range []backend.Backend{first, second} {
					res, err := store.Holders(t.Context(), backend.HoldersRequest{Names: []string{"job"}})
					if err != nil || res.Holders["job"].Token != next.Token || next.Token <= held.Token {
						t.Errorf("after %d came %d, and a store sees %+v (%v)", held.Token, next.Token, res, err)
					}
				}
			})
		}
	}
}

const holderPathVariable = "SIMBA_TEST_HOLDER_PATH"

// holdInThisProcess opens a session, and once its input ends says how it goes on.
func holdInThisProcess(path string) error {
	ctx, input := context.Background(), bufio.NewScanner(os.Stdin)
	store, err := backend.Open("sqlite:" + path)
	if err != nil {
		return err
	}
	defer store.Close()
	opened, err := store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Hour})
	if err != nil {
		return err
	}
	fmt.Println("open")
	input.Scan()
	_, err = opened.Session.KeepAlive(ctx, backend.KeepAliveRequest{})
	over := errors.Is(err, backend.ErrSessionExpired)
	if opened, err = store.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Hour}); err != nil {
		return err
	}
	fmt.Println(over, opened.Recovery.Remaining > 0, opened.Session.ID())
	return nil
}

func TestMain(m *testing.M) {
	if path := os.Getenv(holderPathVariable); path == "" {
		m.Run()
	} else if err := holdInThisProcess(path); err != nil {
		fmt.Println(err)
	}
}

// The newcomer is first at the new file, while another process has the old one open.
func TestProcessesMeetInTheNewFile(t *testing.T) {
	t.Parallel()
	for event, mishap := range mishaps {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			path := newPath(t)
			other := process.CommandContext(t.Context(), os.Args[0])
			other.Env = append(os.Environ(), holderPathVariable+"="+path)
			input, err := other.StdinPipe()
			check(t, err)
			output, err := other.StdoutPipe()
			check(t, errors.Join(err, other.Start()))
			lines := bufio.NewScanner(output)
			if lines.Scan(); lines.Text() != "open" {
				t.Fatal(lines.Text())
			}
			mishap(t, path, backUp(t, path))

			newcomer := open(t, "sqlite:"+path)
			if event == "deleted with journal" {
				openSession(t, newcomer) // Nothing tells this from a first use.
			} else {
				expectWait(t, "the newcomer", newcomer)
			}
			check(t, input.Close())
			var (
				over, waits bool
				session     string
			)
			lines.Scan()
			if _, err := fmt.Sscan(lines.Text(), &over, &waits, &session); err != nil || !over || !waits {
				t.Errorf("the other process says %q, want its session over, and a wait", lines.Text())
			}
			check(t, other.Wait())
			listed, err := newcomer.(backend.Lister).List(t.Context(), backend.ListRequest{})
			if _, met := listed.Sessions[session]; !met || listed.Recovery.Remaining <= 0 {
				t.Errorf("the newcomer sees %+v (%v), want the other's session and the wait", listed, err)
			}
		})
	}
}

func TestDeletedJournalEndsTheSession(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	store := open(t, "sqlite:"+path)
	session := openSession(t, store)
	removeAll(t, path, "-wal", "-shm")
	expectOver(t, session)
	id := openSession(t, store).ID()
	listed, err := open(t, "sqlite:"+path).(backend.Lister).List(t.Context(), backend.ListRequest{})
	if _, met := listed.Sessions[id]; !met {
		t.Errorf("another store sees %+v (%v)", listed, err)
	}
}

func TestOnlyARestoredFileWaitsAfterAllHaveLeft(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	for range 2 {
		store, err := backend.Open("sqlite:" + path)
		check(t, err)
		res, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour})
		if check(t, err); !res.Recovers || res.Recovery != (backend.Recovery{}) {
			t.Errorf("opening gave %+v", res)
		}
		win(t, res.Session, "job")
		check(t, errors.Join(res.Session.Close(t.Context()), store.Close()))
	}
	check(t, os.Rename(backUp(t, path), path))
	expectWait(t, "a newcomer", open(t, "sqlite:"+path))
}

// The copy's log is all that has its data.
func TestCopyOfAFileWithItsJournalKeepsTheJournal(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the test needs GNU cp")
	}
	path, copied := newPath(t), newPath(t)
	held := win(t, openSession(t, open(t, "sqlite:"+path)), "job")
	check(t, process.Command("cp", "-a", path, path+"-wal", filepath.Dir(copied)).Run())
	res, err := open(t, "sqlite:"+copied).Holders(t.Context(), backend.HoldersRequest{Names: []string{"job"}})
	if err != nil || res.Holders["job"].Token != held.Token {
		t.Errorf("the copy has %+v (%v)", res, err)
	}
}

func TestDatabaseInMemoryHasNoFileToWatch(t *testing.T) {
	t.Parallel()
	db := connect(t, ":memory:")
	db.SetMaxOpenConns(1)
	win(t, openSession(t, sqlite.New(db)), "job")
}
