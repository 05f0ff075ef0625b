// Package sim runs the real engine and job loop on many nodes against the memory store, on
// one goroutine and in virtual time, under faults drawn from a seed. The same
// seed gives the same run.
//
// A run has a stormy part, in which the checker watches safety alone, and a calm
// part, in which it also demands progress.
package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/simba-go/simba/internal/store/memstore"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Marks counts the rare things that happened, to show what the seeds reach.
type Marks map[string]int

// Safeguard is something that a run can do without, to show that the checker then fails.
type Safeguard string

// The safeguards.
const (
	ClockTokens   Safeguard = "tokens from the clock"
	RecoveryWait  Safeguard = "the wait after a loss"
	LossReports   Safeguard = "a client's evidence of a loss"
	DoubtedTicks  Safeguard = "doubt about ticks before a loss"
	CompareAndSet Safeguard = "claims that compare"
	Reservations  Safeguard = "keeping a broken lease's name reserved"
	Controls      Safeguard = "reading the controls"
)

// Options are for one run.
type Options struct {
	Marks Marks
	// Trace, if set, is told all that happens.
	Trace   io.Writer
	Without Safeguard
	// StormOnly leaves out the calm part, which has no faults and takes two thirds of the time.
	StormOnly bool
}

// Run plays one seed, and returns the first violation.
func Run(seed uint64, opts Options) (err error) {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), marks: opts.Marks, trace: opts.Trace, without: opts.Without}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("at %v: %s", w.now, failure)
		default:
			err = fmt.Errorf("at %v: panic: %v\n%s", w.now, failure, debug.Stack())
		}
	}()
	w.scenario = drawScenario(w.rand)
	w.logf("%+v", w.scenario)
	w.checker = newChecker(w)
	cfg := memstore.Config{
		Now:            func() time.Time { return epoch.Add(w.now) },
		NewID:          func() string { return fmt.Sprintf("%016x", w.rand.Uint64()) },
		NoHints:        !w.hints,
		ExpireUnlisted: w.expireUnlisted,
		ClockTokens:    w.clockTokens && w.without != ClockTokens,
	}
	if w.without == RecoveryWait {
		cfg.RecoveryWait = recovery.FixedWait(0)
	}
	w.store = memstore.New(cfg)
	w.openOperator()
	w.storm()
	if !opts.StormOnly {
		w.calm()
	}
	return nil
}

type violation string

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world's time is true time, which is also the store's.
type world struct {
	scenario
	rand    *rand.Rand
	marks   Marks
	trace   io.Writer
	without Safeguard
	now     time.Duration
	agenda  agenda
	planned uint64
	store   *memstore.Store
	checker *checker

	nodes       []*node // those that are up
	nodesMade   int
	outageUntil time.Duration
	forgetting
	operator
}

func (w *world) failf(format string, args ...any) {
	panic(violation(fmt.Sprintf(format, args...)))
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%12.6f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

// upTo favours no scale: short times are as likely as long ones.
func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(limit)>>max(0, w.rand.IntN(8)-3) + 1))
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func (w *world) after(delay time.Duration, do func()) {
	w.planned++
	// heap.Push would put each entry on Go's heap first.
	w.agenda = append(w.agenda, entry{at: w.now + max(delay, 0), order: w.planned, do: do})
	heap.Fix(&w.agenda, len(w.agenda)-1)
}

// maxEntries turns a spinning engine into a failure.
const maxEntries = 2_000_000

func (w *world) runFor(d time.Duration) {
	until := w.now + d
	for len(w.agenda) > 0 && w.agenda[0].at <= until {
		if w.planned > maxEntries {
			w.failf("the nodes are spinning")
		}
		next := w.agenda[0]
		heap.Pop(&w.agenda)
		w.now = next.at
		next.do()
	}
	w.now = until
}

type entry struct {
	at    time.Duration
	order uint64
	do    func()
}

type agenda []entry

func (a *agenda) Len() int      { return len(*a) }
func (a *agenda) Swap(i, j int) { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda) Push(x any)    { *a = append(*a, x.(entry)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &(*a)[i], &(*a)[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Pop() any {
	*a = (*a)[:len(*a)-1]
	return nil
}
