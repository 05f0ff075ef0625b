package simba

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/journal"
)

// A term's journal is written at most once in minJournalPace, or less often in a large group.
const minJournalPace, journalPacePerPartition = time.Second, 10 * time.Millisecond

// journalWriter stores the journal of one term in the background, so that no run waits for it.
// It has a goroutine only while it has news.
type journalWriter struct {
	term        *Term
	description journal.Description

	mu   sync.Mutex
	book *journal.Book
	// hasNews says that something is to be written, and hasEnds that it is a run's end.
	hasNews, hasEnds bool
	closing, givenUp bool
	idle             chan struct{} // nil while no goroutine runs, and closed when that ends
	wake             chan struct{}

	// Only the goroutine uses these. The ends of runs have a pace of their own, or a short
	// run's would always wait behind its start.
	nextWrite, nextEnds time.Time
	seq                 int64
}

func (t *Term) newJournal(description journal.Description) *journalWriter {
	var term *journal.Term
	if t.core.Kind != engine.Lock {
		term = &journal.Term{Token: t.Token(), Host: t.client.settings.timing.Host, Began: journal.Stamp(time.Now())}
	}
	description.Partitions = t.Partitions()
	w := &journalWriter{
		term: t, description: description, book: journal.NewBook(description, term),
		givenUp: t.core.StateStore() == nil, wake: make(chan struct{}, 1),
	}
	if term != nil {
		w.note(func(*journal.Book) bool { return true })
	}
	return w
}

// note changes the book. The change reports whether it is worth a write.
func (w *journalWriter) note(change func(*journal.Book) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.givenUp || !change(w.book) {
		return
	}
	if w.hasNews = true; w.idle == nil {
		w.idle = make(chan struct{})
		go w.writeNews()
	} else {
		nudge(w.wake)
	}
}

func (w *journalWriter) began(run journal.Run) {
	w.note(func(b *journal.Book) bool { b.Began(run); return true })
}

func (w *journalWriter) ended(run journal.Run) {
	w.note(func(b *journal.Book) bool { b.Ended(run); w.hasEnds = true; return true })
}

// close writes what is left. The term's release waits for that, but only briefly, and not
// for a store that is known to be failing.
func (w *journalWriter) close() {
	t, c := w.term, w.term.client
	live := false
	c.step(func() {
		c.engine.WorkAtRest(t.core)
		live = c.engine.Session().State == engine.Live && t.loss() == nil
	})
	w.note(func(b *journal.Book) bool {
		b.Close(time.Now())
		w.closing, w.givenUp = true, !live
		return w.idle != nil || live && t.core.Kind != engine.Lock
	})
	w.mu.Lock()
	idle := w.idle
	w.mu.Unlock()
	if live && idle != nil {
		grace, cancel := context.WithTimeout(context.Background(), journalGrace)
		defer cancel()
		if awaitStore(grace, idle); !isClosed(idle) {
			c.step(func() { t.core.Role().Runner.(*role).end.graceSpent, c.end.graceSpent = true, c.closing })
		}
	}
}

func (w *journalWriter) pace() time.Duration {
	return max(minJournalPace, time.Duration(w.term.Partitions())*journalPacePerPartition)
}

func (w *journalWriter) writeNews() {
	for w.awaitTurn() {
		err := w.write()
		now := time.Now()
		w.mu.Lock()
		if w.nextWrite = now.Add(w.pace()); err != nil {
			w.nextEnds, w.hasNews = w.nextWrite, true
			w.givenUp = w.givenUp || w.closing || errors.Is(err, backend.ErrStaleWrite) || errors.Is(err, backend.ErrSessionExpired) ||
				errors.Is(err, errors.ErrUnsupported) || errors.Is(err, ErrClosed)
		}
		w.mu.Unlock()
	}
}

// awaitTurn reports false, and marks the writer idle, if there is nothing more to write.
func (w *journalWriter) awaitTurn() bool {
	for {
		w.mu.Lock()
		wait := time.Until(w.nextWrite)
		if w.hasEnds {
			wait = min(wait, time.Until(w.nextEnds))
		}
		switch {
		case !w.hasNews || w.givenUp:
			close(w.idle)
			w.idle = nil
			w.mu.Unlock()
			return false
		case wait <= 0 || w.closing:
			if w.hasEnds {
				w.nextEnds = time.Now().Add(w.pace())
			}
			w.hasNews, w.hasEnds = false, false
			w.mu.Unlock()
			return true
		}
		w.mu.Unlock()
		sleepUnless(context.Background(), wait, w.wake)
	}
}

// write stores the history before the summary, which says what the history has.
func (w *journalWriter) write() error {
	w.mu.Lock()
	loaded := w.book.IsLoaded()
	w.mu.Unlock()
	var stored journal.Summary
	if !loaded {
		value, err := w.read(names.SummarySlot)
		if err != nil {
			return err
		}
		stored, _ = journal.DecodeSummary(value)
	}
	w.mu.Lock()
	if !loaded {
		w.book.Load(stored)
	}
	summary, runs := w.book.Summary(), w.book.Unlisted()
	w.mu.Unlock()
	if len(runs) > 0 {
		if err := w.list(runs); err != nil {
			return err
		}
	}
	return w.store(names.SummarySlot, summary.Encode)
}

// list reads the history each time, since thousands of jobs would keep megabytes of them.
func (w *journalWriter) list(runs []journal.Run) error {
	value, err := w.read(names.HistorySlot)
	if err != nil {
		return err
	}
	history, _ := journal.DecodeHistory(value)
	if err := w.store(names.HistorySlot, w.description.Extend(history, runs).Encode); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.book.Listed(runs)
	return nil
}

func (w *journalWriter) read(slot string) ([]byte, error) {
	t := w.term
	res, err := t.client.readState(context.Background(), t.core.StateStore(), t.Name(), slot)
	return res.State.Value, err
}

// store needs no valid term, only the lease, which callbacks keep for longer.
func (w *journalWriter) store(slot string, encode func() ([]byte, error)) error {
	value, err := encode()
	if err != nil {
		return err
	}
	w.seq++
	return w.term.sendState(context.Background(), backend.WriteStateRequest{
		Name: names.Stored(w.term.Name()), Slot: slot, State: backend.State{Stamp: backend.Stamp{Token: w.term.Token(), Seq: w.seq}, Value: value},
	})
}
