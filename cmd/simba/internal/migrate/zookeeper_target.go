package migrate

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// zooKeeperTarget cannot be given tokens: they are its transaction ids.
type zooKeeperTarget struct {
	ensemble *storeconn.ZooKeeper
	// source is nil unless 4.x ran on ZooKeeper.
	source *storeconn.ZooKeeper
}

func (t zooKeeperTarget) collisions(ctx context.Context) ([]Collision, error) {
	return storeconn.Do(ctx, t.ensemble, func(conn *zkconn.Conn) (collisions []Collision, _ error) {
		for _, name := range subtrees {
			node := t.ensemble.Config.RootPath() + "/" + name
			found, err := inspect(ctx, conn, Mutex, node)
			if err != nil {
				return nil, err
			}
			if len(found.owners) > 0 {
				collisions = append(collisions, Collision{
					Place:   node,
					Problem: "This node is the 4.x mutex " + name + ", and 5.x needs it.",
					Fix:     "Stop the 4.x nodes that use " + name + ", or give 5.x another root.",
					Blocks:  true,
				})
			}
		}
		return collisions, nil
	})
}

func (zooKeeperTarget) prepare(context.Context, bool) (steps, rollback []string, err error) {
	return nil, nil, nil
}

func (t zooKeeperTarget) judge(ctx context.Context, records []*Record) error {
	same, err := t.isSourceEnsemble(ctx)
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.Carry = Carried; !same {
			r.cannotCarry("tokens cannot be carried into ZooKeeper from elsewhere")
		}
	}
	return nil
}

// isSourceEnsemble looks for the very node that is 4.x's root, as two URLs may
// name one ensemble in different ways.
func (t zooKeeperTarget) isSourceEnsemble(ctx context.Context) (bool, error) {
	if t.source == nil || t.source == t.ensemble {
		return t.source != nil, nil
	}
	root := oldRoot(t.source.Config)
	stat := func(conn *zkconn.Conn) (*zk.Stat, error) {
		_, stat, err := conn.Exists(root)
		return stat, err
	}
	there, err := storeconn.Do(ctx, t.source, stat)
	if err != nil {
		return false, err
	}
	here, err := storeconn.Do(ctx, t.ensemble, stat)
	if err != nil {
		return false, err
	}
	// An ensemble restored from a copy has the same node. It will do only if its transaction
	// ids have got as far as the original's, which Pzxid shows.
	return here.Czxid == there.Czxid && here.Ctime == there.Ctime && here.Pzxid >= there.Pzxid, nil
}

func (zooKeeperTarget) raise(context.Context, []*Record) error { return errors.ErrUnsupported }
