package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/internal/store/zkconn"
)

// missingError lists the nodes of one parent that this client needs, and may not create.
type missingError struct{ nodes []string }

func (e missingError) Error() string {
	return fmt.Sprintf("the ACL of %s does not let this client create nodes there; create %s, and grant it cdrw on each",
		path.Dir(e.nodes[0]), strings.Join(e.nodes, ", "))
}

func (missingError) Unwrap() error { return zk.ErrNoAuth }

// ensure creates a persistent node and its ancestors. It looks first, since an
// account may use a node that it could not create.
func (t tree) ensure(node string) error {
	exists, _, err := t.conn.Exists(node)
	if err != nil || exists {
		return about(node, unless(zk.ErrNoAuth, err))
	}
	if err := t.ensure(path.Dir(node)); err != nil {
		return err
	}
	if _, err = t.conn.Create(node, nil, zk.FlagPersistent, t.acl); errors.Is(err, zk.ErrNoAuth) {
		return missingError{[]string{node}}
	}
	return about(node, unless(zk.ErrNodeExists, err))
}

// prepare creates the subtrees. If it may not create one that a lease needs, it names all
// that are missing, so that a person has to step in only once.
func (t tree) prepare(ctx context.Context) error {
	needed := []dir{t.leases, t.anchors, t.sessions}
	subtrees := slices.Concat(needed, []dir{t.groups, t.queues})
	err := zkconn.Pipeline(ctx, len(subtrees), func(i int) error {
		err := t.ensure(string(subtrees[i]))
		if i >= len(needed) {
			return unless(zk.ErrNoAuth, err) // Only a join or a ticket needs it, and says so.
		}
		return err
	})
	missing, refused := errors.AsType[missingError](err)
	if !refused {
		return err
	}
	if slices.Contains(needed, dir(missing.nodes[0])) {
		var all []string
		for _, subtree := range append(subtrees, t.state) {
			if exists, _, err := t.conn.Exists(string(subtree)); !exists && err == nil {
				all = append(all, string(subtree))
			}
		}
		if all != nil {
			missing.nodes = all
		}
	}
	if _, _, err := t.conn.Get(string(t.leases)); err != nil {
		return fmt.Errorf("%w, or check auth.credentials", missing) // Nothing shows that the account is the right one.
	}
	return missing
}

// refusedParent gives the node whose ACL kept a transaction from creating a child, or "".
func refusedParent(ops []any, results []zk.MultiResponse) string {
	for i, result := range results[:min(len(results), len(ops))] {
		if create, creates := ops[i].(*zk.CreateRequest); creates && errors.Is(result.Error, zk.ErrNoAuth) {
			return path.Dir(create.Path)
		}
	}
	return ""
}
