package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/chaos/internal/counter"
	"github.com/simba-go/simba/chaos/internal/history"
)

const (
	lookEvery = 100 * time.Millisecond
	stepEvery = 700 * time.Millisecond
)

// tenure is what a worker does under one term, and while it waits for it.
type tenure struct {
	*worker
	id, name string
	// shared and limit are what was asked for, so the checker does not take the term's word for them.
	shared bool
	limit  int
	asked  time.Duration
	// partitions is set in the group that is resized.
	partitions int

	term *simba.Term
	born time.Duration
	seq  int64
}

func (w *worker) expect(name string) *tenure {
	return &tenure{worker: w, name: name, id: fmt.Sprintf("%s.%d/%d", w.Name, w.Life, w.terms.Add(1))}
}

func (w *worker) begin(t *simba.Term) *tenure { return w.expect(t.Name()).granted(t) }

func (t *tenure) granted(term *simba.Term) *tenure {
	t.term, t.born = term, history.Now()
	return t
}

func (t *tenure) describe(e history.Event) history.Event {
	e.Worker, e.Term, e.Name, e.Shared, e.Limit, e.Asked, e.Partitions = t.Name, t.id, t.name, t.shared, t.limit, t.asked, t.partitions
	if t.term != nil {
		e.Token, e.Born = t.term.Token(), t.born
	}
	return e
}

func (t *tenure) report(e history.Event) { t.print(t.describe(e)) }

// work lasts until ctx ends, and writes if the term is exclusive. The term is watched on a
// goroutine of its own, which no call to the store holds up.
func (t *tenure) work(ctx context.Context) {
	if !t.look() {
		return
	}
	watching, stop := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for sleep(watching, lookEvery) && t.look() {
		}
	})
	if t.shared {
		<-ctx.Done()
	} else {
		t.write(ctx)
	}
	stop()
	watcher.Wait()
	if t.look() {
		t.report(history.Event{Kind: history.Yielded})
	}
	if t.Rogue && !t.shared {
		if _, already := t.usurped.LoadOrStore(t.term.Name(), true); !already {
			go t.usurp()
		}
	}
}

func (t *tenure) write(ctx context.Context) {
	for loaded := false; ; {
		loaded = loaded || t.load()
		t.count(ctx)
		t.save()
		if !sleep(ctx, stepEvery/2) {
			return
		}
	}
}

// look reads the clock on both sides of the question, since the process may be
// stopped anywhere between the three.
func (t *tenure) look() bool {
	before := history.Now()
	valid, left := t.term.Valid(), t.term.Remaining()
	after := history.Now()
	if valid {
		t.report(history.Event{Kind: history.Seen, Since: before, At: after, Until: before + left})
	}
	return valid
}

// usurp is the bug that the checker must catch: work that outlives its term.
func (t *tenure) usurp() {
	for range time.Tick(lookEvery) {
		t.report(history.Event{Kind: history.Seen, Since: history.Now()})
		t.count(context.Background())
	}
}

// count dawdles between its read and its write, and does not ask the term again,
// so after a pause only the fence protects the counter.
func (t *tenure) count(ctx context.Context) {
	exitOn(counter.Increment(t.counter, t.describe(history.Event{}), func() { sleep(ctx, rand.N(stepEvery)) }))
}

func (t *tenure) load() bool {
	ctx, cancel := t.call()
	defer cancel()
	loaded := history.Event{Kind: history.Loaded, Since: history.Now()}
	value, found, err := t.term.LastCheckpoint(ctx)
	if tolerate(err); err != nil {
		return false
	}
	if found {
		exitOn(json.Unmarshal(value, &loaded.Mark))
	}
	t.report(loaded)
	return true
}

func (t *tenure) save() {
	ctx, cancel := t.call()
	defer cancel()
	t.seq++
	mark := history.Mark{Token: t.term.Token(), Seq: t.seq}
	value, err := json.Marshal(mark)
	exitOn(err)
	t.report(history.Event{Kind: history.Offered, Mark: mark})
	err = t.term.Checkpoint(ctx, value)
	if tolerate(err); err == nil {
		t.report(history.Event{Kind: history.Stored, Mark: mark})
	}
}

// call gives up well within a lease, so that a term's later write can overtake an
// earlier one that is held up.
func (t *tenure) call() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.term.Context(), t.Lease/3)
}
