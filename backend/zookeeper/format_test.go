package zookeeper_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/zookeeper"
)

func hexID(id int64) string { return fmt.Sprintf("%016x", uint64(id)) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestOurNodesAreAsTheFormatSays(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	lease := a.take("job")[0]
	a.join("workers@4")
	check(t, a.write(lease, 7, "a\nb"))

	anchors := site.children(plain, "/guards")
	if len(anchors) != 1 || !strings.HasPrefix(anchors[0], a.ID()+"-") {
		t.Fatalf("anchors %v, want one of session %s", anchors, a.ID())
	}
	type node struct{ Data, Owner string }
	for path, want := range map[string]node{
		"/leases/job":                      {a.ID(), a.ID()},
		"/guards/" + anchors[0]:            {"job", a.ID()},
		"/groups/workers@4/" + a.ID():      {"", a.ID()},
		"/sessions/" + a.ID():              {"host=a+b", a.ID()},
		"/sessions/" + a.ID() + "-timeout": {"30000", a.ID()},
		"/state/job/slot":                  {fmt.Sprintf("%d 7\na\nb", lease.Token), hexID(0)},
	} {
		data, stat, err := plain.Get(site.root + path)
		check(t, err)
		equal(t, path, node{string(data), hexID(stat.EphemeralOwner)}, want)
		if strings.HasPrefix(path, "/leases") || strings.HasPrefix(path, "/guards") {
			equal(t, "czxid of "+path, stat.Czxid, lease.Token)
		}
	}

	a.release(lease)
	check(t, a.Leave(within(t), backend.MembershipRequest{Groups: []string{"workers@4"}}))
	equal(t, "nodes left", len(site.children(plain, "/leases"))+len(site.children(plain, "/guards")), 0)
	eventually(t, "the server removes the group's container", func() bool { return len(site.children(plain, "/groups")) == 0 })
}

func TestNodesOfAJVMNodeAreRespected(t *testing.T) {
	site := newSite(t)
	jvm := site.plain()
	stat := site.create(jvm, "/leases/job", "", zk.FlagEphemeral)
	id := hexID(jvm.SessionID())
	site.create(jvm, "/groups/workers/"+id, "", zk.FlagEphemeral)
	holder := backend.Holder{Session: id, Token: stat.Czxid, Since: time.UnixMilli(stat.Ctime).UTC()}

	listed, err := site.store().(backend.Lister).List(within(t), backend.ListRequest{Slot: "slot"})
	check(t, err)
	equal(t, "listing", listed, backend.ListResult{
		Holders:  map[string]backend.Holder{"job": holder},
		Sessions: map[string]backend.SessionInfo{id: {}},
		Members:  map[string][]backend.Member{"workers": {{Session: id}}},
		Queues:   map[string][]backend.Entry{},
		States:   map[string]backend.State{},
		Damaged:  map[string]error{},
	})
	equal(t, "subtrees after reading", len(site.children(jvm, "")), 2)

	a := site.open()
	if answer := a.acquire("job")[0]; answer.Outcome != backend.Held || !cmp.Equal(answer.Holder, backend.Holder{Session: id, Token: holder.Token}) {
		t.Fatalf("answer %+v, want held by %+v", answer, holder)
	}
	a.release(backend.Lease{Name: "job", Token: holder.Token})
	equal(t, "holder", site.holder("job"), holder)

	broken, err := site.store().(backend.Breaker).Break(within(t), backend.BreakRequest{Lease: backend.Lease{Name: "job", Token: holder.Token}})
	check(t, err)
	equal(t, "break", broken, backend.BreakResult{Freed: true, Unguarded: true})
	if token := a.take("job")[0].Token; token <= holder.Token {
		t.Errorf("token %d after %d", token, holder.Token)
	}
}

func TestBreakDeletesOnlyItsOwnAnchor(t *testing.T) {
	site := newSite(t)
	a := site.open()
	leases := a.take("one", "two", "three")
	broken, err := site.store().(backend.Breaker).Break(within(t), backend.BreakRequest{Lease: leases[1]})
	check(t, err)
	equal(t, "break", broken, backend.BreakResult{Freed: true})
	check(t, errors.Join(a.write(leases[0], 1, ""), a.write(leases[2], 1, "")))

	successor := site.open().take("two")[0]
	a.release(leases...)
	equal(t, "token", site.holder("two").Token, successor.Token)
	equal(t, "leases", site.children(site.plain(), "/leases"), []string{"two"})
}

func TestForeignNodesFailTheirNameAlone(t *testing.T) {
	site := newSite(t)
	plain := site.plain()
	site.create(plain, "/leases/odd", "0123456789abcdef", zk.FlagPersistent)
	site.create(plain, "/state/good/slot", "no stamp", zk.FlagPersistent)
	site.create(plain, "/groups/workers/readme", "", zk.FlagPersistent)
	a := site.open()

	answers := a.acquire("odd", "good", "../sessions/x", "..", "", strings.Repeat("x", 300))
	for i, answer := range answers {
		if failed := answer.Outcome == backend.Failed && answer.Err != nil; failed != (i != 1) {
			t.Errorf("answer %d is %+v", i, answer)
		}
	}
	if !errors.Is(answers[0].Err, backend.ErrRefused) || !strings.Contains(fmt.Sprint(answers[0].Err), site.root+"/leases/odd") {
		t.Errorf("error %q is no refusal that names the node", answers[0].Err)
	}
	if _, err := a.read("good"); !errors.Is(err, backend.ErrRefused) {
		t.Errorf("reading damaged state: %v", err)
	}
	if err := a.write(backend.Lease{Name: "good", Token: answers[1].Token}, 1, ""); err == nil || errors.Is(err, backend.ErrStaleWrite) {
		t.Errorf("writing over damaged state: %v", err)
	}
	holders, err := site.store().Holders(within(t), backend.HoldersRequest{Names: []string{"odd", "good"}})
	check(t, err)
	if len(holders.Holders) != 1 || len(holders.Damaged) != 1 || !errors.Is(holders.Damaged["odd"], backend.ErrRefused) {
		t.Errorf("holders: %+v", holders)
	}
	listed, err := site.store().(backend.Lister).List(within(t), backend.ListRequest{Slot: "slot"})
	check(t, err)
	if len(listed.Holders) != 1 || len(listed.Damaged) != 2 || len(listed.Members)+len(listed.States) != 0 {
		t.Errorf("listing: %+v", listed)
	}
}

func TestLeaseDeletedByHandIsMissingFromTheNextKeepAlive(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	a.take("watched", "kept")
	a.join("workers")
	a.keepAlive()
	a.take("new")
	for _, node := range []string{"/leases/watched", "/leases/new", "/groups/workers/" + a.ID()} {
		check(t, plain.Delete(site.root+node, -1))
	}
	site.open().take("watched")
	if res := a.keepAlive(); len(res.Leases) != 1 || res.Leases[0].Name != "kept" || len(res.Groups) != 0 {
		t.Errorf("keep-alive: %+v, want only the lease kept", res)
	}
	equal(t, "anchors", len(site.children(plain, "/guards")), 2)
}

func TestHolderWhoseLeaseWasDeletedByHandSparesItsSuccessor(t *testing.T) {
	site := newSite(t)
	a, b, plain := site.open(), site.open(), site.plain()
	leases := a.take("written", "released")
	time.Sleep(zookeeper.TrustFor)
	check(t, errors.Join(plain.Delete(site.root+"/leases/written", -1), plain.Delete(site.root+"/leases/released", -1)))
	b.take("written", "released")
	if err := a.write(leases[0], 1, ""); !errors.Is(err, backend.ErrStaleWrite) {
		t.Errorf("write: %v, want a stale one", err)
	}
	a.release(leases...)
	equal(t, "successor's leases", len(b.keepAlive().Leases), 2)
}

func TestLeaseWithoutItsAnchorIsStillReleased(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	lease := a.take("job")[0]
	check(t, plain.Delete(site.root+"/guards/"+site.children(plain, "/guards")[0], -1))
	a.release(lease)
	equal(t, "holder", site.holder("job"), backend.Holder{})
}

func TestMissingParentsAreMadeAgain(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	for _, subtree := range []string{"/leases", "/guards", "/groups"} {
		check(t, plain.Delete(site.root+subtree, -1))
	}
	a.take("job")
	a.join("workers")
	equal(t, "groups", a.keepAlive().Groups, []string{"workers"})

	check(t, plain.Delete(site.root+"/sessions/"+a.ID(), -1))
	if _, err := a.KeepAlive(within(t), backend.KeepAliveRequest{}); !errors.Is(err, backend.ErrSessionExpired) {
		t.Errorf("keep-alive without the session's node: %v", err)
	}
	check(t, a.Close(within(t)))
	equal(t, "holder", site.holder("job"), backend.Holder{})
}

func TestChrootAndURLReachTheSameRoot(t *testing.T) {
	site := newSite(t)
	lease := open(t, zookeeper.New(site.addr+site.root+"/app", nil), longLease).take("job")[0]
	store, err := backend.Open("zookeeper://" + site.addr + site.root + "/app/simba")
	check(t, err)
	res, err := store.Holders(within(t), backend.HoldersRequest{Names: []string{"job"}})
	check(t, err)
	equal(t, "token", res.Holders["job"].Token, lease.Token)

	open(t, store, longLease).take("other")
	check(t, store.Close())
	if leases := site.children(site.plain(), "/app/simba/leases"); !slices.Equal(leases, []string{"job"}) {
		t.Errorf("leases after the store was closed: %v", leases)
	}
	if _, err := store.Holders(within(t), backend.HoldersRequest{}); err == nil {
		t.Error("a closed store answered")
	}
}

func TestBadOptionsAreReported(t *testing.T) {
	for want, opt := range map[string]zookeeper.Option{
		"root":               zookeeper.WithRoot("simba"),
		"connection-timeout": zookeeper.WithConnectionTimeout(0),
		"acl=creator":        zookeeper.WithACL(zookeeper.ACLCreator),
		"user:password":      zookeeper.WithAuth("digest", "word"),
		"recovery-wait":      zookeeper.WithRecoveryWait(-time.Second),
		"max-buffer":         zookeeper.WithMaxBuffer(1),
	} {
		if err := zookeeper.New("zk1", opt).(backend.Validator).Validate(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("error %v does not mention %s", err, want)
		}
	}
}
