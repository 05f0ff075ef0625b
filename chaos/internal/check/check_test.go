package check_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/chaos/internal/check"
	"github.com/simba-go/simba/chaos/internal/history"
)

type (
	event  = history.Event
	events = []history.Event
	moment = time.Duration
)

// term makes up the events of one term.
type term event

func termOf(worker, name string, token int64) term {
	return term{Worker: worker, Name: name, Token: token, Term: fmt.Sprint(worker, name, token)}
}

func (t term) event(kind history.Kind, since, at moment) event {
	e := event(t)
	e.Kind, e.Since, e.At = kind, since, at
	return e
}

func (t term) seen(at moment) event { return t.event(history.Seen, at, at) }

// seenSlowly is a sighting with a pause somewhere between its clock readings.
func (t term) seenSlowly(since, at moment) event { return t.event(history.Seen, since, at) }

func (t term) promised(at, until moment) event {
	t.Until = until
	return t.seen(at)
}

func (t term) marked(kind history.Kind, since, at moment, token, seq int64) event {
	t.Mark = history.Mark{Token: token, Seq: seq}
	return t.event(kind, since, at)
}

func (t term) offered(at moment, seq int64) event {
	return t.marked(history.Offered, 0, at, t.Token, seq)
}
func (t term) stored(at moment, seq int64) event {
	return t.marked(history.Stored, 0, at, t.Token, seq)
}

func (t term) loaded(at moment, token, seq int64) event {
	return t.marked(history.Loaded, at, at+1, token, seq)
}

func (t term) ran(at moment, tick int64, attempt int) event {
	t.Tick, t.Attempt = time.Unix(tick, 0), attempt
	return t.event(history.Ran, 0, at)
}

func (t term) counted(at moment, value int64) event {
	t.Value = value
	return t.event(history.Counted, 0, at)
}

var (
	a1, b1, b2, c3 = termOf("a", "x", 1), termOf("b", "x", 1), termOf("b", "x", 2), termOf("c", "x", 3)
	calm           = event{Kind: history.Calm, At: 1000}
	emptyStore     = event{Kind: history.Census, At: 2000}
)

func forgetful(since, at moment) event { return event{Kind: history.Forgetful, Since: since, At: at} }

func verdict(setup check.Setup, all events) string {
	var rules []string
	for _, v := range check.Judge(setup, all) {
		rules = append(rules, string(v.Rule))
	}
	return strings.Join(rules, " ")
}

func TestSafetyRules(t *testing.T) {
	changed := a1
	changed.Token = 5
	rebuilt := termOf("d", "x", 1)
	rebuilt.Era = 1
	written := events{a1.offered(10, 1), a1.stored(11, 1), a1.offered(12, 2), a1.stored(13, 2), a1.offered(14, 3)}
	after := func(more ...event) events { return slices.Concat(written, more) }

	for _, c := range []struct {
		name, want string
		events     events
	}{
		{"terms in turn", "", events{a1.seen(10), a1.seen(20), b2.seen(20), b2.seen(30)}},
		{"two names at once", "", events{a1.seen(10), termOf("b", "y", 1).seen(15), a1.seen(20)}},
		{"an overlap of one nanosecond", "overlap", events{a1.seen(10), a1.seen(21), b2.seen(20), b2.seen(30)}},
		{"one sighting inside a term", "overlap", events{a1.seen(10), b2.seen(15), a1.seen(20)}},
		{"a term that outlasts two", "overlap overlap", events{a1.seen(10), b2.seen(15), c3.seen(17), a1.seen(20)}},
		{"two terms of one worker", "overlap", events{b1.seen(10), b2.seen(15), b1.seen(20)}},
		{"a pause after the last answer", "", events{a1.seen(10), b2.seen(20), b2.seen(30), a1.seenSlowly(11, 40)}},
		{"a pause after the only answer", "", events{b2.seen(20), b2.seen(30), a1.seenSlowly(11, 40)}},
		{"a pause before the first answer", "", events{a1.seen(10), a1.seen(20), b2.seenSlowly(5, 30), b2.seen(31)}},
		{"a valid answer after a pause", "overlap", events{a1.seen(10), b2.seen(20), b2.seen(30), a1.seenSlowly(39, 40)}},

		{"a successor at the deadline", "", events{a1.promised(10, 20), b2.seen(20)}},
		{"a successor before the deadline", "promise", events{a1.promised(10, 20), b2.seen(19)}},
		{"a handover before the deadline", "", events{a1.promised(10, 20), a1.event(history.Yielded, 0, 11), b2.seen(12)}},
		{"a deadline that shrinks", "promise", events{a1.promised(10, 20), a1.promised(11, 12), b2.seen(19)}},

		{"a token that falls", "tokens", events{b2.seen(10), a1.seen(20)}},
		{"tokens that stay low", "tokens tokens", events{c3.seen(10), a1.seen(20), b2.seen(30)}},
		{"a higher token, before or inside a term", "tokens", events{b2.seenSlowly(5, 15), a1.seen(10), a1.seen(20)}},
		{"a token twice", "tokens", events{a1.seen(10), b1.seen(20)}},
		{"a token of zero", "tokens", events{termOf("a", "x", 0).seen(10)}},
		{"a token that changes", "tokens", events{a1.seen(10), changed.seen(20)}},

		{"further attempts and ticks", "", events{a1.ran(10, 1, 1), b2.ran(20, 1, 2), b2.ran(30, 2, 1), termOf("a", "y", 1).ran(30, 2, 1)}},
		{"an attempt twice", "ticks", events{a1.ran(10, 1, 1), b2.ran(20, 1, 1)}},

		{"nothing to read at first", "", after(a1.loaded(5, 0, 0))},
		{"the acknowledged checkpoint", "", after(b2.loaded(20, 1, 2))},
		{"a later one whose reply was lost", "", after(b2.loaded(20, 1, 3))},
		{"an older checkpoint", "checkpoints", after(b2.loaded(20, 1, 1))},
		{"no checkpoint", "checkpoints", after(b2.loaded(20, 0, 0))},
		{"an older one of the same term", "checkpoints", after(a1.loaded(20, 1, 1))},
		{"one that nobody wrote", "checkpoints", after(b2.loaded(20, 1, 9))},
		{"a write behind the successor's read", "checkpoints", after(b2.loaded(20, 1, 2), a1.stored(30, 3))},

		{"an exact counter", "", events{a1.counted(10, 1), b2.counted(20, 2), termOf("a", "y", 1).counted(30, 1)}},
		{"a lost increment", "counter", events{a1.counted(10, 1), b1.counted(20, 1), b1.counted(30, 2)}},
		{"an increment from nowhere", "counter", events{a1.counted(10, 2)}},

		{"an overlap during a loss", "overlap", events{a1.seen(10), forgetful(5, 30), b2.seen(15), a1.seen(20)}},
		{"a token twice across a loss", "tokens", events{a1.seen(10), forgetful(20, 30), b1.seen(31)}},
		{"an attempt twice across a loss", "ticks", events{a1.ran(10, 1, 1), forgetful(15, 16), b2.ran(20, 1, 1)}},
		{"a lost increment across a loss", "counter", events{a1.counted(10, 1), forgetful(15, 16), b2.counted(20, 1)}},

		{"a checkpoint that was lost", "", after(forgetful(15, 16), b2.loaded(20, 0, 0))},
		{"one that was lost before its answer came", "", after(forgetful(15, 16), a1.stored(18, 3), b2.loaded(20, 1, 1))},
		{"one that nobody wrote, after a loss", "checkpoints", after(forgetful(15, 16), b2.loaded(20, 1, 9))},
		{"one missing before the loss", "checkpoints", after(b2.loaded(20, 1, 1), forgetful(25, 26))},
		{"one missing that was written since", "checkpoints", after(forgetful(10, 11), b2.loaded(20, 1, 1))},

		{"tokens and counters that begin again in a new era", "", events{b2.seen(10), b2.counted(11, 1), rebuilt.seen(20), rebuilt.counted(21, 1)}},
		{"a checkpoint of a later era", "", events{b2.loaded(10, 0, 0), rebuilt.offered(20, 1), rebuilt.stored(21, 1)}},
		{"an overlap of two eras", "overlap", events{b2.seen(10), rebuilt.seen(15), b2.seen(20)}},
		{"a promise of an earlier era", "promise", events{b2.promised(10, 20), rebuilt.seen(19)}},
	} {
		if got := verdict(check.Setup{Lease: 10}, append(c.events, calm, emptyStore)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEndingRules(t *testing.T) {
	setup := check.Setup{Lease: 10, Patience: 100, Names: []string{"x"}, Jobs: []string{"x"}, Locks: []string{"lock"}, Workers: []string{"b"}}
	lock := termOf("b", "lock", 1)
	healthy := events{calm, a1.seen(1010), a1.stored(1020, 1), a1.ran(1030, 1, 1), lock.seen(1110), emptyStore}
	with := func(i int, instead ...event) events { return slices.Replace(slices.Clone(healthy), i, i+1, instead...) }

	for _, c := range []struct {
		name, want string
		events     events
	}{
		{"all at work", "", healthy},
		{"no calm", "recovery", with(0)},
		{"a fault after the last calm", "recovery", with(0, calm, event{Kind: history.Fault, At: 1500})},
		{"no recovery from earlier faults", "recovery recovery recovery recovery", with(0, event{Kind: history.Calm, At: 100}, calm)},
		{"no leader", "recovery", with(1)},
		{"a leader that is not renewed", "recovery", with(1, a1.seen(1009))},
		{"an answer from before a pause", "recovery", with(1, a1.seenSlowly(900, 1010))},
		{"no checkpoint", "recovery", with(2)},
		{"no tick", "recovery", with(3)},
		{"a lock too late", "recovery", with(4, lock.seen(1111))},
		{"a lock for another worker", "recovery", with(4, termOf("a", "lock", 1).seen(1050))},
		{"no census", "orphans", with(5)},
		{"an orphan", "orphans", with(5, event{Kind: history.Census, At: 2000, Left: []string{"x"}})},
	} {
		if got := verdict(setup, c.events); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFaultsMustBite(t *testing.T) {
	setup := check.Setup{Faults: []string{"freeze", "flush"}, Lossy: []string{"flush"}}
	fault := func(name string, lost int64) event {
		return event{Kind: history.Fault, Text: name, Value: lost, At: 10}
	}
	for _, c := range []struct {
		name, want string
		events     events
	}{
		{"both injected", "", events{fault("freeze", 0), fault("flush", 3)}},
		{"one never injected", "faults", events{fault("flush", 3)}},
		{"one loss that lost nothing", "faults", events{fault("freeze", 0), fault("flush", 3), fault("flush", 0)}},
	} {
		if got := verdict(setup, append(c.events, calm, emptyStore)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// The checker looks at few pairs of terms. This looks at all.
func TestSuccessionAgreesWithEveryPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for range 5000 {
		all := events{calm, emptyStore}
		for i := range int64(4) {
			made, at := termOf("a", "x", i+1), moment(1+10*i+random.Int64N(14))
			for range 1 + random.IntN(2) {
				end := at + moment(random.IntN(12))
				all, at = append(all, made.seenSlowly(at, end)), end+moment(random.IntN(4))
			}
		}
		broken, terms := false, history.Terms(all)["x"]
		for _, low := range terms {
			for _, high := range terms {
				broken = broken || low.Token < high.Token && low.To > high.From
			}
		}
		if got := verdict(check.Setup{}, all); (got != "") != broken {
			t.Fatalf("got %q for %#v", got, terms)
		}
		outcomes[broken]++
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("the histories are too alike: %v", outcomes)
	}
}
