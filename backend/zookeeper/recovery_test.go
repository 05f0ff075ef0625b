package zookeeper_test

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const markerNode = "/sessions/@recovery"

// nodes lists the tree below the root level by level, as ZooKeeper's own tools do.
func (s site) nodes(conn *zk.Conn) []string {
	nodes := []string{""}
	for i := 0; i < len(nodes); i++ {
		for _, child := range s.children(conn, nodes[i]) {
			nodes = append(nodes, nodes[i]+"/"+child)
		}
	}
	return nodes
}

// deleteAll does what the deleteall of ZooKeeper 3.6 does: one transaction, deepest first.
func (s site) deleteAll() {
	conn := s.plain()
	var deletions []any
	for _, node := range slices.Backward(s.nodes(conn)) {
		deletions = append(deletions, &zk.DeleteRequest{Path: s.root + node, Version: -1})
	}
	_, err := conn.Multi(deletions...)
	check(s.t, err)
}

// refusal is the recovery for which the session is not granted a name.
func (a *actor) refusal(name string) backend.Recovery {
	a.t.Helper()
	err := a.acquiring(name)(within(a.t))
	refusal, refused := errors.AsType[*backend.RecoveringError](err)
	if !refused {
		a.t.Fatalf("acquiring %s gave the error %v, want a RecoveringError", name, err)
	}
	return refusal.Recovery
}

func TestRecoveryConformance(t *testing.T) {
	t.Parallel()
	backendtest.RunRecovery(t, func(t *testing.T) backendtest.Forgetful {
		site := siteOn(t, shared.Get(t).Addr())
		return backendtest.Forgetful{Connect: func() backend.Backend { return site.store() }, Forget: site.deleteAll}
	}, backendtest.WithExpirySlack(500*time.Millisecond), backendtest.WithAbandon(zookeeper.Abandon))
}

func TestServerThatIsRestartedRestoredAndRebuilt(t *testing.T) {
	t.Parallel()
	const granted, asked = 20 * time.Second, 2 * time.Second
	server := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MinSession: granted}))
	restart := func() { check(t, errors.Join(server.Kill(), server.Restart(within(t)))) }
	site := siteOn(t, server.Addr())
	expectWait := func(store backend.Backend, after string) {
		t.Helper()
		began := time.Now()
		recovery := open(t, store, asked).refusal("job")
		if recovery.Cause != backend.CauseWritesLost || recovery.Remaining+time.Since(began) < granted-10*time.Millisecond {
			t.Errorf("after %s the recovery is %+v, want a wait of the granted %v", after, recovery, granted)
		}
		equal(t, "the recovery that a newcomer finds after "+after, site.open().refusal("job").At, recovery.At)
	}

	store := site.store()
	a := open(t, store, asked)
	leases := a.take("job")
	restart()
	equal(t, "leases after a restart", a.keepAlive().Leases, leases)
	equal(t, "recovery after a restart", a.keepAlive().Recovery, backend.Recovery{})
	open(t, store, asked).take("other")

	check(t, server.Kill())
	backup := t.TempDir()
	check(t, errors.Join(os.CopyFS(backup, os.DirFS(server.Path("version-2"))), server.Restart(within(t))))
	open(t, store, longLease) // A longer lease rewrites the marker.
	check(t, errors.Join(testserver.WipeZooKeeper(server), os.CopyFS(server.Path("version-2"), os.DirFS(backup)), server.Restart(within(t))))
	expectWait(store, "a restore")

	site = siteOn(t, server.Addr())
	store = site.store()
	open(t, store, asked).take("job")
	check(t, errors.Join(testserver.WipeZooKeeper(server), server.Restart(within(t))))
	expectWait(store, "a rebuild")
}

func TestRebuiltServerGivesTwoClientsNoOverlap(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{}))
	site := siteOn(t, server.Addr())
	term, successor := site.node(16*time.Second).lock("job"), site.node(time.Second)
	_ = successor.lock("other").Close() // A slow machine may have cost it that term.
	check(t, errors.Join(testserver.WipeZooKeeper(server), server.Restart(within(t))))
	successor.lock("job")
	if term.Valid() {
		t.Error("the successor began during the last holder's term")
	}
}

func TestDeletingTheRootNodeByNodeGrantsNothing(t *testing.T) {
	site := newSite(t)
	site.open().take("job")
	rival, plain := site.open(), site.plain()
	for _, node := range slices.Backward(site.nodes(plain)) {
		check(t, plain.Delete(site.root+node, -1))
		if node == "/leases/job" {
			break
		}
	}
	if err := rival.acquiring("job")(within(t)); !errors.Is(err, backend.ErrSessionExpired) && !errors.As(err, new(*backend.RecoveringError)) {
		t.Errorf("acquiring the deleted lease gave the error %v", err)
	}
}

func TestTamperingWithTheMarkerBeginsAWait(t *testing.T) {
	for name, tamper := range map[string]func(s site, conn *zk.Conn, gate string){
		"gate deleted": func(s site, conn *zk.Conn, gate string) { check(s.t, conn.Delete(gate, -1)) },
		"gate renamed": func(s site, conn *zk.Conn, gate string) {
			check(s.t, conn.Delete(gate, -1))
			check(s.t, conn.Delete(path.Dir(gate), -1))
			s.create(conn, markerNode+"/7/gate", "", zk.FlagPersistent)
		},
		"marker overwritten": func(s site, conn *zk.Conn, _ string) {
			_, err := conn.Set(s.root+markerNode, []byte("nonsense"), -1)
			check(s.t, err)
			s.open()
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			a, plain := site.open(), site.plain()
			tamper(site, plain, site.root+markerNode+"/"+site.children(plain, markerNode)[0]+"/gate")
			equal(t, "cause", a.refusal("job").Cause, backend.CauseWritesLost)
			equal(t, "gates", len(site.children(plain, markerNode)), 1)
			site.open(zookeeper.WithRecoveryWait(0)).take("job")
		})
	}
}

func TestCopiedNodesBeginAWaitAndTheirStateConflicts(t *testing.T) {
	old := newSite(t)
	a, plain := old.open(), old.plain()
	lease := a.take("job")[0]
	check(t, errors.Join(a.write(lease, 3, "kept"), a.Close(within(t))))
	// As from an ensemble that has had many leaders.
	stored := backend.Stamp{Token: lease.Token + 1<<40, Seq: 3}
	_, err := plain.Set(old.root+"/state/job/slot", fmt.Appendf(nil, "%d 3\nkept", stored.Token), -1)
	check(t, err)

	copied := siteOn(t, old.addr)
	for _, node := range old.nodes(plain) {
		data, _, err := plain.Get(old.root + node)
		check(t, err)
		copied.create(plain, node, string(data), zk.FlagPersistent)
	}
	equal(t, "the cause that a reader finds", copied.listed().Recovery.Cause, backend.CauseServerChanged)
	equal(t, "the cause that a session finds", copied.open().refusal("job").Cause, backend.CauseServerChanged)

	store, err := backend.Open("zookeeper://" + copied.addr + copied.root + "?recovery-wait=0")
	check(t, err)
	defer store.Close()
	b := open(t, store, longLease)
	err = b.write(b.take("job")[0], 1, "")
	if conflict, ok := errors.AsType[*backend.StampConflictError](err); !ok || conflict.Stored != stored {
		t.Errorf("the write gave %v, want a conflict with %+v", err, stored)
	}
}

func TestMarkerIsAsTheFormatSays(t *testing.T) {
	site := newSite(t)
	site.open()
	plain := site.plain()
	data, _, err := plain.Get(site.root + markerNode)
	check(t, err)
	_, parent, err := plain.Exists(site.root + "/sessions")
	check(t, err)
	gate := site.children(plain, markerNode)[0]
	until := backend.DecodeMetadata(string(data))["lease_until"]
	equal(t, "marker", strings.NewReplacer("="+gate, "=NOW", "="+until, "=LATER").Replace(string(data)), fmt.Sprintf(
		"cause=&created=NOW&lease=30000&lease_until=LATER&lost_by=0&server=%d-%d&wait_from=0&wait_until=NOW&written=NOW", parent.Czxid, parent.Ctime))
}

func TestMarkerNeedsNoNewRight(t *testing.T) {
	site := newSite(t)
	plain := site.plain()
	rights := slices.Concat(zk.DigestACL(zk.PermAll, "app", "hunter2"), zk.DigestACL(zk.PermAll, "ops", "hunter3"))
	for _, subtree := range []string{"/leases", "/guards", "/groups", "/sessions"} {
		site.create(plain, subtree, "", zk.FlagPersistent)
		_, err := plain.SetACL(site.root+subtree, rights, -1)
		check(t, err)
	}
	_, err := plain.SetACL(site.root, zk.WorldACL(zk.PermRead), -1)
	check(t, err)

	a := site.open(asApp)
	a.take("job")
	_, err = site.open(zookeeper.WithAuth("digest", "ops:hunter3")).KeepAlive(within(t), backend.KeepAliveRequest{Loss: &backend.Loss{}})
	check(t, err)
	equal(t, "cause", a.refusal("other").Cause, backend.CauseWritesLost)
	if _, _, err := plain.Get(site.root + markerNode); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("an anonymous read of the marker gave %v", err)
	}
}
