package simba4

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// ZooKeeper is a namespace of its own, as Curator keeps one.
type ZooKeeper struct {
	URL       string
	t         testing.TB
	conn      *zkconn.Conn
	namespace string
}

// NewZooKeeper makes the namespace on a test server.
func NewZooKeeper(t testing.TB, addr, namespace string) *ZooKeeper {
	conn, err := zkconn.Dial(t.Context(), zkconn.NewConfig(addr), zkconn.Options{SessionTimeout: time.Minute})
	check(t, err)
	t.Cleanup(func() { storeconn.HangUp(conn) })
	z := &ZooKeeper{URL: "zookeeper://" + addr + "/" + namespace + "/simba", t: t, conn: conn, namespace: "/" + namespace}
	z.Create("/simba", "", zk.FlagPersistent)
	return z
}

// Create makes a node in the namespace, and its ancestors.
func (z *ZooKeeper) Create(node, data string, flags int32) (remove func()) {
	z.t.Helper()
	check(z.t, z.ensure(path.Dir(z.namespace+node)))
	made, err := z.conn.Create(z.namespace+node, []byte(data), flags, zk.WorldACL(zk.PermAll))
	check(z.t, err)
	return func() { check(z.t, z.conn.Delete(made, -1)) }
}

func (z *ZooKeeper) ensure(node string) error {
	_, err := z.conn.Create(node, nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	if errors.Is(err, zk.ErrNoNode) {
		return errors.Join(z.ensure(path.Dir(node)), z.ensure(node))
	} else if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// Leave implements [Store].
func (z *ZooKeeper) Leave(tokens map[string]int64) {
	names := slices.Collect(maps.Keys(tokens))
	check(z.t, zkconn.Pipeline(context.Background(), len(names), func(i int) error { return z.ensure(z.namespace + "/simba/" + names[i]) }))
}

// Hold implements [Store].
func (z *ZooKeeper) Hold(mutex, owner string) (stop func()) {
	return z.Create("/simba/"+mutex+"/_c_8c1d3f52-7a7e-4e0b-9a53-0c2f6f1b9d44-latch-", owner, zk.FlagEphemeralSequential)
}

// Join implements [Store].
func (z *ZooKeeper) Join(group, member string) (stop func()) {
	return z.Create("/simba-members/"+group+"/"+member, "", zk.FlagEphemeral)
}

// Dump implements [Store].
func (z *ZooKeeper) Dump() []string { return z.dump("") }

func (z *ZooKeeper) dump(node string) (lines []string) {
	names, stat, err := z.conn.Children(z.namespace + node)
	check(z.t, err)
	lines = append(lines, fmt.Sprintf("%s %d", node, stat.Mzxid))
	for _, name := range slices.Sorted(slices.Values(names)) {
		lines = append(lines, z.dump(node+"/"+name)...)
	}
	return lines
}
