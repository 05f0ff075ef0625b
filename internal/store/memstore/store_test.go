package memstore

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
)

func TestConformance(t *testing.T) {
	var modes sync.WaitGroup
	for _, cfg := range []Config{{}, {NoHints: true}, {ExpireUnlisted: true}, {ExpireUnlisted: true, NoHints: true}} {
		modes.Go(func() {
			t.Run(fmt.Sprintf("ExpireUnlisted=%t,NoHints=%t", cfg.ExpireUnlisted, cfg.NoHints), func(t *testing.T) {
				store := New(cfg)
				backendtest.Run(t, func(*testing.T) backend.Backend { return store }, backendtest.WithLeaseDuration(400*time.Millisecond))
			})
		})
	}
	modes.Wait()
}

// rig is a store with a clock that the test moves, and a record of all hints.
type rig struct {
	*Store
	t     *testing.T
	clock time.Time
	heard []string
}

func newRig(t *testing.T, cfg Config) *rig {
	r, opened := &rig{t: t, clock: time.Unix(0, 0)}, 0
	cfg.Now = func() time.Time { return r.clock }
	cfg.NewID = func() string { opened++; return "s" + strconv.Itoa(opened) }
	r.Store = New(cfg)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) pass(d time.Duration) { r.clock = r.clock.Add(d) }

func (r *rig) open() (s backend.Session) {
	res, err := r.OpenSession(r.t.Context(), backend.OpenRequest{LeaseDuration: time.Minute, Notify: func(hint backend.Hint) {
		if hint.Kind != backend.HintsOn {
			r.heard = append(r.heard, s.ID()+":"+hint.Name)
			r.holds(hint.Name) // A hint must come with the store unlocked.
		}
	}})
	r.must(err)
	return res.Session
}

func (r *rig) acquire(s backend.Session, name string) backend.Lease {
	res, err := s.Acquire(r.t.Context(), backend.AcquireRequest{Names: []string{name}})
	r.must(err)
	return backend.Lease{Name: name, Token: res.Answers[0].Token}
}

func (r *rig) release(s backend.Session, lease backend.Lease) (waiters int) {
	res, err := s.Release(r.t.Context(), backend.ReleaseRequest{Leases: []backend.Lease{lease}})
	r.must(err)
	return res.Waiters[lease.Name]
}

func (r *rig) holds(name string) bool {
	res, err := r.Holders(r.t.Context(), backend.HoldersRequest{Names: []string{name}})
	r.must(err)
	return len(res.Holders) > 0
}

func TestUnlistedLapsesOnlyIfAsked(t *testing.T) {
	for _, lapses := range []bool{false, true} {
		r := newRig(t, Config{ExpireUnlisted: lapses})
		s, both, listed := r.open(), []string{"listed", "unlisted"}, []string{"listed"}
		r.acquire(s, both[0])
		r.acquire(s, both[1])
		r.must(s.Join(t.Context(), backend.MembershipRequest{Groups: both}))
		var res backend.KeepAliveResult
		for range 2 {
			r.pass(30 * time.Second)
			var err error
			res, err = s.KeepAlive(t.Context(), backend.KeepAliveRequest{Names: listed, Groups: listed})
			r.must(err)
		}
		if !r.holds("listed") || r.holds("unlisted") == lapses || slices.Contains(res.Groups, "unlisted") == lapses {
			t.Errorf("ExpireUnlisted = %t: the keep-alive answered %+v", lapses, res)
		}
	}
}

func TestTokensRiseThoughNamesAreForgotten(t *testing.T) {
	r := newRig(t, Config{})
	s, last := r.open(), map[string]int64{}
	term := func(name string) {
		lease := r.acquire(s, name)
		if lease.Token <= last[name] {
			t.Fatalf("%s got token %d after %d", name, lease.Token, last[name])
		}
		last[name] = lease.Token
		r.release(s, lease)
	}
	for range 50 {
		term("busy")
	}
	if last["busy"] != 50 {
		t.Errorf("the 50th token of a remembered name is %d", last["busy"])
	}
	held := r.acquire(s, "held")
	for i := range 5 * maxFreeTokens {
		term(strconv.Itoa(i % (2*maxFreeTokens + 1)))
	}
	term("busy")
	if again := r.acquire(s, "held"); again != held {
		t.Errorf("a held lease went from %v to %v", held, again)
	}
	if len(r.freeTokens) > maxFreeTokens || len(r.leases) != 1 {
		t.Errorf("it keeps %d free names and %d leases", len(r.freeTokens), len(r.leases))
	}
}

func TestOpeningSweepsExpiredSessions(t *testing.T) {
	r := newRig(t, Config{})
	first := r.acquire(r.open(), "job")
	r.pass(time.Minute)
	successor := r.open()
	if len(r.sessions) != 1 || len(r.leases) != 0 {
		t.Errorf("it keeps %d sessions and %d leases", len(r.sessions), len(r.leases))
	}
	if second := r.acquire(successor, "job"); second.Token <= first.Token {
		t.Errorf("token %d came after %d", second.Token, first.Token)
	}
}

func TestHintsGoToWatchersInOrder(t *testing.T) {
	r := newRig(t, Config{})
	holder, waiter, quitter := r.open(), r.open(), r.open()
	topics := backend.WatchRequest{Names: []string{"b", "a"}, Groups: []string{"g"}}
	holder.(backend.Watcher).Watch(backend.WatchRequest{Names: []string{"a"}})
	waiter.(backend.Watcher).Watch(topics)
	quitter.(backend.Watcher).Watch(topics)
	quitter.(backend.Watcher).Unwatch(topics)
	expect := func(want ...string) {
		t.Helper()
		if !slices.Equal(r.heard, want) {
			t.Errorf("hints %q, want %q", r.heard, want)
		}
		r.heard = nil
	}
	expect("s1:a", "s2:b", "s2:a", "s2:g", "s3:b", "s3:a", "s3:g")

	if waiters := r.release(holder, r.acquire(holder, "a")); waiters != 1 {
		t.Errorf("%d waiters, want 1", waiters)
	}
	expect("s1:a", "s2:a")

	r.acquire(holder, "b")
	r.acquire(holder, "a")
	r.must(holder.Join(t.Context(), backend.MembershipRequest{Groups: []string{"g"}}))
	expect("s2:g")
	r.must(holder.Close(t.Context()))
	expect("s2:a", "s2:b", "s2:g")
}
