package zookeeper_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// node is a whole client, for what only its terms can show.
type node struct {
	*simba.Client
	t   *testing.T
	log journal
}

func (s site) node(lease time.Duration) *node {
	n := &node{t: s.t}
	var err error
	n.Client, err = simba.New(s.store(), simba.WithLeaseDuration(lease), simba.WithLogger(n.log.logger()))
	check(s.t, err)
	s.t.Cleanup(func() { n.Close() })
	return n
}

func (n *node) lock(name string) *simba.LockTerm {
	n.t.Helper()
	term, err := n.Lock(name).Acquire(within(n.t))
	check(n.t, err)
	n.t.Cleanup(func() { term.Close() })
	return term
}

// succeed waits for the lock, and fails if the old term outlasts that.
func (n *node) succeed(old *simba.LockTerm) {
	n.t.Helper()
	term := n.lock(old.Name())
	if old.Valid() || !term.Valid() || term.Token() <= old.Token() {
		n.t.Errorf("token %d (valid: %t) follows token %d (valid: %t)", term.Token(), term.Valid(), old.Token(), old.Valid())
	}
}

func TestLeaseLongerThanTheServerGrantsGivesNoOverlap(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MaxSession: 10 * time.Second}))
	site := siteOn(t, server.Addr())
	far, proxy := site.proxied()
	first := far.node(time.Minute)
	term := first.lock("job")
	proxy.Hold(faultproxy.Both)
	defer proxy.Heal()
	if left := term.Remaining(); left > 10*time.Second {
		t.Errorf("the term has %v left", left)
	}
	if log := first.log.String(); !strings.Contains(log, "granted=10s") {
		t.Errorf("the clamp is not in the log:\n%s", log)
	}
	site.node(time.Minute).succeed(term)
}

type ensemble struct{ *testserver.ZooKeeperEnsemble }

func TestEnsemble(t *testing.T) {
	t.Parallel()
	started, err := testserver.StartZooKeeperEnsemble(t.Context(), testserver.ZooKeeperOptions{})
	testserver.Check(t, err)
	t.Cleanup(func() { check(t, started.Close()) })
	e := ensemble{started}
	t.Run("Conformance", func(t *testing.T) { conform(t, strings.Split(e.ConnectString(), ",")...) })
	t.Run("LargestSessionEndsWithoutHarm", e.largestSession)
	t.Run("CutOffFollowerGivesNoOverlap", e.cutOffFollower)
	t.Run("LeaderRestartCostsNoTerm", e.leaderRestart)
	t.Run("OutageEndsTheSession", e.outage)
}

func (e ensemble) roles(t *testing.T) (leader, follower int) {
	eventually(t, "every server serves", func() bool {
		return !slices.ContainsFunc(e.Servers, func(s *testserver.Server) bool {
			_, err := testserver.ZooKeeperStat(within(t), s, "zk_server_state")
			return err != nil
		})
	})
	leader, err := e.Leader(within(t))
	check(t, err)
	return leader, (leader + 1) % len(e.Servers)
}

// A session that is too large makes the followers drop their leader when it ends,
// which shows as a new epoch in the upper half of the tokens.
func (e ensemble) largestSession(t *testing.T) {
	site := siteOn(t, e.ConnectString())
	a := site.open()
	leases, refusal := a.fill()
	if !strings.Contains(fmt.Sprint(refusal), "max-buffer") {
		t.Errorf("the refusal is %v", refusal)
	}
	a.release(leases[0])
	a.take(leases[0].Name)
	check(t, a.Close(within(t)))
	equal(t, "epoch", site.open().take(leases[1].Name)[0].Token>>32, leases[1].Token>>32)
}

func (e ensemble) cutOffFollower(t *testing.T) {
	const lease = 4 * time.Second
	leader, follower := e.roles(t)
	near := siteOn(t, e.Servers[leader].Addr())
	cutOff := near.at(e.Servers[follower].Addr())
	term, successor := cutOff.node(lease).lock("job"), near.node(lease)
	bare, rival, reader := open(t, cutOff.store(), lease), near.open(), cutOff.plain()
	bare.take("bare")

	// The cut comes right after a round, before the follower can report it.
	var promised time.Time
	pace := time.NewTicker(lease / 8)
	defer pace.Stop()
	for range 4 {
		<-pace.C
		began := time.Now()
		promised = began.Add(bare.keepAlive().Remaining)
	}
	e.Isolate(follower)
	defer e.Heal()
	if !term.Valid() {
		t.Fatalf("the term ended before the cut: %v", term.Reason())
	}
	ctx, cancel := context.WithTimeout(t.Context(), lease/8)
	defer cancel()
	if _, err := bare.KeepAlive(ctx, backend.KeepAliveRequest{}); err == nil {
		t.Error("a keep-alive succeeded without the leader")
	}

	freed := make(chan time.Time, 1)
	go func() {
		for ctx := within(t); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if res, err := rival.Acquire(ctx, backend.AcquireRequest{Names: []string{"bare"}}); err == nil && res.Answers[0].Outcome == backend.Granted {
				break
			}
		}
		freed <- time.Now()
	}()
	successor.succeed(term)
	if early := promised.Sub(<-freed); early > 0 {
		t.Errorf("the lease was taken %v before the end that its keep-alive gave", early)
	}
	_, stat, err := reader.Exists(near.root + "/leases/job")
	check(t, err)
	equal(t, "token that the cut-off follower still serves", stat.Czxid, term.Token())
}

func (e ensemble) leaderRestart(t *testing.T) {
	leader, _ := e.roles(t)
	site := siteOn(t, e.ConnectString())
	term := site.node(longLease).lock("job")
	killed := time.Now()
	check(t, errors.Join(e.Servers[leader].Kill(), e.Servers[leader].Restart(within(t))))
	eventually(t, "the term ends, or outlasts all that the old leader promised", func() bool {
		return !term.Valid() || time.Now().Add(term.Remaining()).After(killed.Add(longLease*99/100))
	})
	if !term.Valid() {
		t.Fatalf("the term ended: %v", term.Reason())
	}
	e.roles(t)
	equal(t, "token", site.holder("job").Token, term.Token())
	if token := site.open().take("other")[0].Token; token>>32 <= term.Token()>>32 {
		t.Errorf("token %x is of the old leader's epoch", token)
	}
	equal(t, "recovery", site.listed().Recovery, backend.Recovery{})
}

func (e ensemble) outage(t *testing.T) {
	const lease = 2 * time.Second
	e.roles(t)
	site := siteOn(t, e.ConnectString())
	n := site.node(lease)
	old := n.lock("job")
	before := site.holder("job")
	for _, server := range e.Servers {
		check(t, server.Kill())
	}
	time.Sleep(2 * lease) // the length of the outage
	if old.Valid() {
		t.Error("the term outlived the outage")
	}
	_ = old.Close()
	check(t, e.Restart(within(t)))
	n.succeed(old)
	if after := site.holder("job"); after.Session == before.Session || after.Session == "" {
		t.Errorf("session %q follows %q", after.Session, before.Session)
	}
}
