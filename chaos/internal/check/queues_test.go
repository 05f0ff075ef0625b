package check_test

import (
	"slices"
	"testing"
	"time"

	"github.com/simba-go/simba/chaos/internal/check"
	"github.com/simba-go/simba/chaos/internal/history"
)

const ms = time.Millisecond

func (t term) shared(limit int) term {
	t.Shared, t.Limit = true, limit
	return t
}

func (t term) askedAt(at moment) term {
	t.Asked = at
	return t
}

// queued is a sighting of a ticket that the store got at a time.
func (t term) queued(at, since moment) event {
	t.Waited = at - since
	return t.event(history.Queued, at, at)
}

type judged struct {
	name, want string
	events     events
}

func wantVerdicts(t *testing.T, setup check.Setup, cases []judged) {
	t.Helper()
	for _, c := range cases {
		if got := verdict(setup, append(c.events, event{Kind: history.Calm, At: time.Second}, emptyStore)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSharingRules(t *testing.T) {
	r1, r2, r3 := a1.shared(0), b2.shared(0), c3.shared(0)
	s1, s2, s3 := a1.shared(2), b2.shared(2), c3.shared(2)
	wantVerdicts(t, check.Setup{}, []judged{
		{"readers together", "", events{r1.promised(10, 50), r2.seen(11), r3.seen(12), r1.seen(20), r2.seen(20)}},
		{"a writer beside a reader", "overlap", events{r1.seen(10), b2.seen(15), r1.seen(20)}},
		{"a reader beside a writer", "overlap", events{a1.seen(10), r2.seen(15), a1.seen(20)}},
		{"a writer behind a longer reader", "overlap overlap", events{r1.seen(10), b2.seen(12), r3.seen(15), b2.seen(20), r1.seen(30)}},
		{"a writer before a dead reader's deadline", "promise", events{r1.promised(10, 20), b2.seen(19)}},
		{"a reader before a dead writer's deadline", "promise", events{a1.promised(10, 20), r2.seen(19)}},

		{"a full semaphore", "", events{s1.seen(10), s2.seen(11), s1.seen(20), s3.seen(20), s2.seen(30)}},
		{"one too many", "limit", events{s1.seen(10), s2.seen(11), s3.seen(19), s1.seen(20), s2.seen(30)}},
		{"a dead holder's place", "limit", events{s1.promised(10, 20), s2.seen(11), s3.seen(19), s2.seen(30)}},
		{"a place that was given up", "", events{s1.promised(10, 20), s1.event(history.Yielded, 0, 11), s2.seen(11), s3.seen(19), s2.seen(30)}},
		{"a holder that was paused as it looked", "", events{s3.seenSlowly(5, 15), s1.seen(10), s2.seen(11), s1.seen(20), s2.seen(20)}},

		{"shared tokens in any order", "", events{r2.seen(10), r1.seen(20), c3.seen(30)}},
		{"an exclusive token below a shared one", "tokens", events{r2.seen(10), a1.seen(20)}},
		{"a shared token below an exclusive one", "tokens", events{b2.seen(10), r3.seen(20), r1.seen(30)}},
		{"a shared token twice", "tokens", events{r1.seen(10), b1.shared(0).seen(20)}},
	})
}

func TestOrderRule(t *testing.T) {
	early, late := c3.askedAt(10*ms), b2.askedAt(50*ms)
	passing := func(early, late term, more ...event) events {
		return append(events{early.queued(40*ms, 20*ms), late.seen(60 * ms), early.queued(70*ms, 20*ms)}, more...)
	}
	fault := func(worker string, since, at moment) event {
		return event{Kind: history.Fault, Worker: worker, Since: since, At: at}
	}
	wantVerdicts(t, check.Setup{}, []judged{
		{"a writer passes a writer", "order", passing(early, late)},
		{"a reader passes a writer", "order", passing(early, late.shared(0))},
		{"a writer passes a reader", "order", passing(early.shared(0), late)},
		{"a reader passes a reader", "", passing(early.shared(0), late.shared(0))},
		{"both asked before either was seen", "", passing(early, late.askedAt(39*ms))},
		{"the waiter may have gone", "", events{early.queued(40*ms, 20*ms), early.queued(55*ms, 20*ms), late.seen(60 * ms)}},
		{"the waiter has queued again", "", events{early.queued(40*ms, 20*ms), late.seen(60 * ms), early.queued(70*ms, 55*ms)}},
		{"another wait of that worker", "", events{termOf("c", "x", 9).queued(40*ms, 20*ms), late.seen(60 * ms), early.queued(70*ms, 20*ms)}},

		{"a fault of the waiter", "", passing(early, late, fault("c", 45*ms, 46*ms))},
		{"a fault of the store", "", passing(early, late, fault("", 0, 41*ms))},
		{"a failover", "", passing(early, late, forgetful(65*ms, 80*ms))},
		{"a fault of the one who passes", "order", passing(early, late, fault("b", 0, 80*ms))},
		{"faults at other times", "order", passing(early, late, fault("c", 0, 39*ms), fault("", 71*ms, 80*ms))},
	})
}

func TestARunMustReachSharesAndQueues(t *testing.T) {
	const calmAt = time.Second
	early, late := a1.askedAt(calmAt), b2.askedAt(calmAt+20).shared(0)
	reached := events{early.queued(calmAt+10, calmAt), early.seen(calmAt + 30), late.seen(calmAt + 40)}
	with := func(i int, instead ...event) events { return slices.Replace(slices.Clone(reached), i, i+1, instead...) }
	wantVerdicts(t, check.Setup{Patience: 100, Shared: []string{"x"}, Ordered: []string{"x"}}, []judged{
		{"both", "", reached},
		{"no shared term", "recovery", with(2, b2.askedAt(calmAt+20).seen(calmAt+40))},
		{"nobody seen in the queue", "recovery", with(0)},
		{"a sighting before the calm", "recovery", with(0, early.queued(calmAt-1, 0))},
		{"a waiter that is never served", "recovery", with(1)},
		{"nobody asks meanwhile", "recovery", with(2, late.askedAt(calmAt+30).seen(calmAt+40))},
	})
	if pairs := check.OrderedPairs(append(reached, c3.askedAt(calmAt+25).seen(calmAt+50)))["x"]; pairs != 2 {
		t.Errorf("got %d pairs, want 2", pairs)
	}
}
