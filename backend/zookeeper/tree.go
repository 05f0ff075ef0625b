package zookeeper

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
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
//
// An anchor is a second node that is created and deleted together with a lease, and whose
// name no other grant has. ZooKeeper cannot make a delete or a write depend on a token, so
// those name the anchor too: a release that arrives late finds it gone, and fails instead
// of deleting the next holder's lease.
type layout struct{ leases, anchors, queues, groups, sessions, state dir }

func newLayout(root string) layout {
	below := func(name string) dir { return dir(dir(root).child(name)) }
	return layout{below(zkconn.Leases), below(zkconn.Guards), below(zkconn.Queues), below(zkconn.Groups), below(zkconn.Sessions), below(zkconn.State)}
}

func (l layout) group(name string) dir { return dir(l.groups.child(name)) }

// queue is the parent of a name's tickets.
func (l layout) queue(name string) dir { return dir(l.queues.child(name)) }

// shares is a name's lease as the parent of its shares.
func (l layout) shares(name string) dir { return dir(l.leases.child(name)) }

// timeoutNode holds the session timeout that the servers granted a session.
func (l layout) timeoutNode(session string) string { return l.sessions.child(session + "-timeout") }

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

// damage is an error that concerns one name alone, and lasts until a person mends it.
type damage struct{ error }

func (d damage) Unwrap() []error { return []error{d.error, backend.ErrRefused} }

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

// unless drops an expected error, such as "node exists" when creating a parent.
func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// tree reads and writes the layout over one connection. Its methods take no context, so
// they run inside [zkconn.Call].
type tree struct {
	layout
	conn *zkconn.Conn
	acl  []zk.ACL
}

func (t tree) ephemeral(node, data string) *zk.CreateRequest {
	return &zk.CreateRequest{Path: node, Data: []byte(data), Acl: t.acl, Flags: zk.FlagEphemeral}
}

// container must be created with [zkconn.Conn.Transact], and with a child: the servers
// never remove one that has had none.
func (t tree) container(node, data string) *zk.CreateRequest {
	return &zk.CreateRequest{Path: node, Data: []byte(data), Acl: t.acl, Flags: zk.FlagContainer}
}

func overwrite(node string, data []byte) *zk.SetDataRequest {
	return &zk.SetDataRequest{Path: node, Data: data, Version: anyVersion}
}

func deletion(node string) *zk.DeleteRequest {
	return &zk.DeleteRequest{Path: node, Version: anyVersion}
}

func presence(node string) *zk.CheckVersionRequest {
	return &zk.CheckVersionRequest{Path: node, Version: anyVersion}
}

// lastWrite returns what the servers say of the write that ends a transaction.
func lastWrite(results []zk.MultiResponse, ops int) (*zk.Stat, error) {
	if len(results) != ops || results[ops-1].Stat == nil {
		return nil, errors.New("the server's answer to a transaction is incomplete")
	}
	return results[ops-1].Stat, nil
}

// failedAt gives the operation that failed a transaction, or -1 if the servers named none.
func failedAt(results []zk.MultiResponse) int {
	return slices.IndexFunc(results, func(result zk.MultiResponse) bool { return result.Error != nil })
}

// children takes a missing node as one without any.
func (t tree) children(parent dir) ([]string, error) {
	names, _, err := t.conn.Children(string(parent))
	return names, about(string(parent), unless(zk.ErrNoNode, err))
}

// holder returns the zero value for a name that is free.
func (t tree) holder(name string) (backend.Holder, error) {
	holder, _, err := t.readLease(name)
	return holder, err
}

// readLease returns a nil Stat if the lease has no node.
func (t tree) readLease(name string) (backend.Holder, *zk.Stat, error) {
	if err := checkNames(name); err != nil {
		return backend.Holder{}, nil, damage{err}
	}
	node := t.leases.child(name)
	exists, stat, err := t.conn.Exists(node)
	if err != nil || !exists {
		return backend.Holder{}, nil, aboutName(node, err)
	}
	holder, err := holderOf(node, stat)
	return holder, stat, err
}

func holderOf(node string, stat *zk.Stat) (backend.Holder, error) {
	switch {
	case stat.EphemeralOwner != 0:
		return backend.Holder{Session: formatSessionID(stat.EphemeralOwner), Token: stat.Czxid}, nil
	case !standsForShares(stat):
		return backend.Holder{}, damage{fmt.Errorf("%s is not ephemeral, so it is no lease; delete it to use the name", node)}
	case stat.NumChildren == 0:
		return backend.Holder{}, nil
	}
	return backend.Holder{Session: sharingSession, Token: stat.Czxid, Shared: true}, nil
}
