package servertest

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

const shortLease = 2 * time.Second

func newClient(t *testing.T, store backend.Backend, options ...simba.Option) *simba.Client {
	t.Helper()
	options = append([]simba.Option{simba.WithLogger(slog.New(slog.DiscardHandler))}, options...)
	client := must(simba.New(store, options...))(t)
	t.Cleanup(func() { client.Close() })
	return client
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) has(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}

// survive elects a leader and starts a fault. The term must end on time with the
// cause in the log, and a leader must return once the fault is undone.
func survive(t *testing.T, store backend.Backend, cause string, fault func() (undo func())) {
	var log logBuffer
	client := newClient(t, store, simba.WithLeaseDuration(shortLease), simba.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	terms := make(chan *simba.Term, 100)
	go func() {
		_ = client.Election("job").Run(t.Context(), func(_ context.Context, term *simba.Term) error {
			terms <- term
			return nil
		})
	}()
	first := await(t, "a leader", terms)
	undo := sync.OnceFunc(fault())
	defer undo()
	time.Sleep(shortLease) // Nothing sent from here on may count as a renewal.
	if first.Valid() {
		t.Error("the term outlasted the fault by a lease")
	}
	await(t, "the end of the term", first.Done())
	eventually(t, "the log says "+cause, func() bool { return log.has(cause) })
	undo()
	if next := await(t, "the next leader", terms); next.Token() <= first.Token() {
		t.Errorf("token %d follows %d", next.Token(), first.Token())
	}
}

func TestReadOnlyPrimaryRenewsNothing(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, d *database) {
		open(t, d.store())
		account := d.unprivileged("simba_session", "simba_lease", "simba_member")
		readOnly := func(value string) {
			d.exec(pick(d,
				[]string{"ALTER SYSTEM SET default_transaction_read_only = " + value, "SELECT pg_reload_conf()"},
				[]string{"SET GLOBAL read_only = " + value})...)
			eventually(t, "the server has the setting", func() bool {
				return d.product != postgreSQL || d.number("SELECT count(*) WHERE current_setting('transaction_read_only') = '"+value+"'") == 1
			})
		}
		survive(t, account.store(), "read-only", func() func() {
			readOnly("on")
			return func() { readOnly("off") }
		})
	})
}

func TestExhaustedPoolOfTwoEndsTheTermAndIsNamed(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		db := d.connect()
		db.SetMaxOpenConns(2)
		survive(t, d.storeOn(db), "pool is exhausted", func() func() {
			taken := []*sql.Conn{must(db.Conn(limited(t)))(t), must(db.Conn(limited(t)))(t)}
			return func() { check(t, errors.Join(taken[0].Close(), taken[1].Close())) }
		})
	})
}

func TestTwoConnectionsServe200HoldersAnd200Waiters(t *testing.T) {
	onEach(t, serve200)
}

func TestPgBouncerServes200HoldersAnd200Waiters(t *testing.T) {
	t.Parallel()
	serve200(t, throughPgBouncer(t))
}

func serve200(t *testing.T, d *database) {
	db := d.connect()
	db.SetMaxOpenConns(2)
	renewed := make(chan struct{}, 1000)
	holders := newClient(t, d.storeOn(db), simba.WithRenewInterval(200*time.Millisecond), simba.WithListener(func(e simba.Event) {
		if e.Type == simba.EventSessionRenewed {
			renewed <- struct{}{}
		}
	}))
	waiters := newClient(t, d.storeOn(db))
	var (
		held    []*simba.LockTerm
		waiting sync.WaitGroup
	)
	for _, name := range numbered("lock-", 200) {
		term := must(holders.Lock(name).Acquire(limited(t)))(t)
		held = append(held, term)
		waiting.Go(func() {
			err := waiters.Lock(name).Do(limited(t), func(_ context.Context, next *simba.Term) error {
				if term.Valid() || next.Token() <= term.Token() {
					t.Errorf("%s: token %d began, and the first term's Valid is %v", name, next.Token(), term.Valid())
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	for range len(renewed) + 2 {
		await(t, "a keep-alive", renewed)
	}
	for _, term := range held {
		if err := errors.Join(term.EnsureValid(0), term.Release(limited(t))); err != nil {
			t.Error(err)
		}
	}
	waiting.Wait()
}
