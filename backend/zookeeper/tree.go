package zookeeper

import (
	"errors"
	"fmt"
	"path"
	"regexp"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/zkconn"
)

const (
	anyVersion = -1
	// maxNameBytes keeps a batch far below the largest request that a server takes.
	maxNameBytes = 255
)

// dir is the path of a node that has children.
type dir string

func (d dir) child(name string) string { return string(d) + "/" + name }

// layout has the subtrees below the root.
type layout struct{ leases, guards, groups, sessions, state dir }

func newLayout(root string) layout {
	below := func(name string) dir { return dir(dir(root).child(name)) }
	return layout{below(zkconn.Leases), below(zkconn.Guards), below(zkconn.Groups), below(zkconn.Sessions), below(zkconn.State)}
}

func (l layout) group(name string) dir { return dir(l.groups.child(name)) }

func (l layout) slot(name, slot string) string { return dir(l.state.child(name)).child(slot) }

// checkNames keeps a name from reaching outside its place in the tree.
func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxNameBytes {
			return fmt.Errorf("a name of %d bytes is longer than %d", len(name), maxNameBytes)
		}
		if err := zkconn.CheckName(name); err != nil {
			return fmt.Errorf("name %q: %w", name, err)
		}
	}
	return nil
}

func formatSessionID(id int64) string { return fmt.Sprintf("%016x", uint64(id)) }

var sessionIDPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

// damage is an error that concerns one name alone.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

func isDamage(err error) bool { return errors.As(err, new(damage)) }

// about says which node an error of the driver concerns.
func about(node string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zk.ErrNoAuth):
		return fmt.Errorf("%s: an ACL refuses this client; check auth.credentials: %w", node, err)
	}
	return fmt.Errorf("%s: %w", node, err)
}

// aboutName is [about] for a node that belongs to one name.
func aboutName(node string, err error) error {
	if errors.Is(err, zk.ErrNoAuth) {
		return damage{about(node, err)}
	}
	return about(node, err)
}

// unless drops an error that is the outcome one hoped for.
func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// tree is the layout as one connection reaches it. Its methods block.
type tree struct {
	layout
	conn *zkconn.Conn
	acl  []zk.ACL
}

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
	_, err = t.conn.Create(node, nil, zk.FlagPersistent, t.acl)
	return about(node, unless(zk.ErrNodeExists, err))
}

func (t tree) ephemeral(node, data string) *zk.CreateRequest {
	return &zk.CreateRequest{Path: node, Data: []byte(data), Acl: t.acl, Flags: zk.FlagEphemeral}
}

func deletion(node string) *zk.DeleteRequest {
	return &zk.DeleteRequest{Path: node, Version: anyVersion}
}

func presence(node string) *zk.CheckVersionRequest {
	return &zk.CheckVersionRequest{Path: node, Version: anyVersion}
}

// children takes a missing node as one without any.
func (t tree) children(parent dir) ([]string, error) {
	names, _, err := t.conn.Children(string(parent))
	return names, about(string(parent), unless(zk.ErrNoNode, err))
}

// holder returns the zero value for a name that is free.
func (t tree) holder(name string) (backend.Holder, error) {
	if err := checkNames(name); err != nil {
		return backend.Holder{}, damage{err}
	}
	node := t.leases.child(name)
	exists, stat, err := t.conn.Exists(node)
	switch {
	case err != nil || !exists:
		return backend.Holder{}, aboutName(node, err)
	case stat.EphemeralOwner == 0:
		return backend.Holder{}, damage{fmt.Errorf("%s is not ephemeral, so it is no lease; delete it to use the name", node)}
	}
	return backend.Holder{Session: formatSessionID(stat.EphemeralOwner), Token: stat.Czxid}, nil
}
