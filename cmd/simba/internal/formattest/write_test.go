package formattest

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
)

var newVersion = flag.String("freeze", "", "write stores with this code into the new directory testdata/`NAME`")

func TestFreeze(t *testing.T) {
	if *newVersion == "" {
		t.Skip("only with -freeze")
	}
	dir := filepath.Join("testdata", *newVersion)
	must(t, os.Mkdir(dir, 0o755)) // It must fail for a version that exists.
	for _, kind := range kinds {
		if kind.freeze == nil {
			continue
		}
		t.Run(kind.name, func(t *testing.T) {
			store := kind.start(t, nil)
			written := fill(t, store.url, kind.goneLease)
			must(t, os.WriteFile(filepath.Join(dir, kind.file), kind.freeze(t, store, written.Survivor.Session), 0o644))
			text, err := json.MarshalIndent(written, "", "\t")
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, kind.file+".json"), append(text, '\n'), 0o644))
		})
	}
}

// writer fills a store through the public API. Its nodes keep what they hold
// until the test ends, so that a copy is what a crash would leave.
type writer struct {
	t   *testing.T
	url string

	mu sync.Mutex
	contents
}

func fill(t *testing.T, url string, goneLease time.Duration) contents {
	w := &writer{t: t, url: url, contents: contents{Free: map[string]freeLease{}, Abandoned: map[string]int{}, Jobs: map[string]lastRun{}}}
	w.leaveCleanly()
	w.operate()
	w.crash(goneLease)
	w.survive()
	w.Marked = true
	return w.contents
}

func (w *writer) node(lease time.Duration, metadata map[string]string) *simba.Client {
	client, err := simba.Open(w.url, simba.WithLeaseDuration(lease), simba.WithMetadata(metadata), simba.WithLogger(slog.New(slog.DiscardHandler)))
	must(w.t, err)
	w.t.Cleanup(func() { client.Close() })
	return client
}

// note writes the checkpoint unless it is nil, and notes the lease as a free one.
func (w *writer) note(term *simba.Term, checkpoint []byte) {
	if checkpoint != nil {
		// A later reader must cope with a sequence number above its own first one.
		if err := errors.Join(term.Checkpoint(term.Context(), []byte("replaced")), term.Checkpoint(term.Context(), checkpoint)); err != nil {
			w.t.Error(err)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Free[term.Name()] = freeLease{Token: term.Token(), Checkpoint: checkpoint}
}

// runTick runs a tick of years ago, so that it is past by every reader's clock.
func (w *writer) runTick(ctx context.Context, client *simba.Client, name string, want lastRun, work func() error) {
	want.Tick, want.Attempt = time.Date(time.Now().Year()-5, 1, 1, 2, 30, 0, 0, time.UTC), 1
	w.Jobs[name] = want
	ran, err := client.Lock(name).Once(ctx, simba.OnCalendar(ticks{want.Tick}).WithCatchUp(forEver), func(_ context.Context, term *simba.Term) error {
		w.note(term, []byte("beside the run record of "+name))
		return work()
	})
	if !ran {
		w.t.Errorf("%s did not run: %v", name, err)
	}
}

func (w *writer) leaveCleanly() {
	ctx, client := w.t.Context(), w.node(time.Minute, map[string]string{"host": "left", "pid": "1"})
	binary := []byte("7:8:9 10\n'\\\x00") // It begins like a stamp.
	for b := range 256 {
		binary = append(binary, byte(b))
	}
	for _, lease := range []struct {
		name       string
		terms      int
		checkpoint []byte
	}{
		{"plain", 3, nil}, {"Plain", 1, nil}, {"text:eu-west_1.a", 12, []byte("offset=42 ü")}, {"binary", 2, binary}, {"empty", 1, []byte{}},
		// One for each encoded form.
		{"order/123", 2, []byte("escaped")}, {strings.Repeat("é", 40), 1, []byte("Base64")}, {strings.Repeat("long/", 100) + ".7", 1, []byte("cut short")},
	} {
		for range lease.terms {
			must(w.t, client.Lock(lease.name).Do(ctx, func(_ context.Context, term *simba.Term) error {
				w.note(term, lease.checkpoint)
				return nil
			}))
		}
	}
	w.runTick(ctx, client, "job-completed", lastRun{Outcome: "completed", Host: "left"}, func() error { return nil })
	w.runTick(ctx, client, "job-failed", lastRun{Outcome: "failed", Host: "left"}, func() error { return errors.New("no") })
	must(w.t, client.Close())
}

// operate leaves controls, and the history of a triggered run.
func (w *writer) operate() {
	const name, reason, host = "reports/paused", "the ledger is being mended", "in the workshop"
	ctx, client := w.t.Context(), w.node(time.Minute, map[string]string{"host": "operated", "pid": "4"})
	job, stopped := client.Job(name), make(chan error, 1)
	go func() {
		stopped <- client.Election(name).Schedule(ctx, simba.OnCalendar(ticks{}), func(ctx context.Context, _ *simba.Term) error {
			simba.KeepOutput(ctx, "line 1\nü")
			return errors.New("out of paper")
		})
	}()
	w.await(func() bool { return errors.Is(job.Trigger(ctx, simba.WaitForRun()), simba.ErrRunFailed) })
	must(w.t, job.Pause(ctx, simba.PauseReason(reason)))
	_, err := client.Drain(ctx, host)
	must(w.t, errors.Join(err, client.Election(name).Stop(ctx), <-stopped))
	history, err := job.History(ctx)
	must(w.t, errors.Join(err, client.Close()))
	if len(history) != 1 || history[0].Output == "" {
		w.t.Fatalf("the history is %+v", history)
	}
	w.Paused, w.Drained, w.Histories = map[string]string{name: reason}, []string{host}, map[string][]simba.Run{name: history}
}

func (w *writer) await(done func() bool) {
	for !done() {
		must(w.t, w.t.Context().Err())
		time.Sleep(10 * time.Millisecond)
	}
}

// share takes a name twice, and then waits to have it alone.
func (w *writer) share(client *simba.Client, name string, limit int) {
	ctx, lock, taken := w.t.Context(), client.Lock(name).Shared(), shares{Limit: limit}
	if limit > 0 {
		lock = client.Semaphore(name, limit)
	}
	for range 2 {
		held, err := lock.Acquire(ctx)
		must(w.t, err)
		w.t.Cleanup(func() { _ = held.Close() })
		taken.Tokens = append(taken.Tokens, held.Token())
	}
	go client.Lock(name).Do(ctx, func(context.Context, *simba.Term) error { return nil }) //nolint:errcheck // It waits until the test ends.
	w.await(func() bool {
		_, waiters, err := lock.Holders(ctx)
		return err == nil && len(waiters) == 1
	})
	w.Survivor.Shares[name] = taken
}

func (w *writer) hold(client *simba.Client, name string) *simba.Term {
	held, err := client.Lock(name).Acquire(w.t.Context())
	must(w.t, err)
	w.t.Cleanup(func() { _ = held.Release(context.Background()) })
	return held.Term
}

// own runs a group until the test ends, and returns once it has seen every partition.
func (w *writer) own(group *simba.Group, partitions int, see func(*simba.Term)) {
	var seen sync.WaitGroup
	seen.Add(partitions)
	go func() {
		_ = group.Run(w.t.Context(), func(_ context.Context, term *simba.Term, _ int) error {
			see(term)
			seen.Done()
			return nil
		})
	}()
	seen.Wait()
}

func (w *writer) crash(lease time.Duration) {
	ctx, client := w.t.Context(), w.node(lease, map[string]string{"host": "gone", "pid": "2"})
	w.note(w.hold(client, "orphan"), []byte("half done"))

	w.Abandoned["shards"] = 3
	w.own(client.Group("shards", 3), 3, func(term *simba.Term) { w.note(term, []byte("offset of "+term.Name())) })

	running := make(chan struct{})
	go w.runTick(ctx, client, "job-cut-off", lastRun{Outcome: "interrupted", Host: "gone"}, func() error {
		close(running)
		<-ctx.Done()
		return nil
	})
	<-running
}

func (w *writer) survive() {
	metadata := map[string]string{"host": "alive", "pid": "3", "a b&c": "d=e+f%/ü"}
	client := w.node(longLease, metadata)
	held := w.hold(client, "held")
	w.Survivor = survivor{
		Session: client.Snapshot().Session.ID, Metadata: metadata,
		Tokens: map[string]int64{"held": held.Token()}, Groups: map[string]int{"feeds": 2}, Shares: map[string]shares{},
	}
	w.share(client, "catalog", 0)
	w.share(client, "partner/api", 3)
	w.own(client.Group("feeds", 2, simba.WithEvenSpread()), 2, func(term *simba.Term) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.Survivor.Tokens[term.Name()] = term.Token()
	})
}
