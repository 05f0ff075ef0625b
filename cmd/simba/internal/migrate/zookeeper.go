package migrate

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/store/zkconn"
)

const oldRootName = "simba"

var (
	latchName = regexp.MustCompile(`latch--?\d{9,10}$`)
	subtrees  = []string{zkconn.Leases, zkconn.Groups, zkconn.Sessions, zkconn.Guards, zkconn.Queues, zkconn.State}
)

type zooKeeperSource struct {
	ensemble         *storeconn.ZooKeeper
	mutexes, members string
	// newRoot is 5.x's root, if that is on ZooKeeper too.
	newRoot string
}

// oldRoot finds 4.x's root, which was always called "simba". A root of /shop/simba is
// 4.x's too, below Curator's namespace. One of /v5 is new, and 4.x's is then /simba.
func oldRoot(cfg zkconn.Config) string {
	if path.Base(cfg.RootPath()) != oldRootName {
		cfg.Root = "/" + oldRootName
	}
	return cfg.RootPath()
}

func newZooKeeperSource(from, to *storeconn.ZooKeeper) zooKeeperSource {
	root := oldRoot(from.Config)
	s := zooKeeperSource{ensemble: from, mutexes: root, members: root + "-members"}
	if to != nil {
		s.newRoot = to.Config.RootPath()
	}
	return s
}

func (s zooKeeperSource) scan() pager {
	return chain(s.pages(Mutex, s.mutexes), s.pages(Group, s.members))
}

// pages keeps all the names below a node, which ZooKeeper can only list at once.
func (s zooKeeperSource) pages(kind Kind, parent string) pager {
	var names []string
	return func(ctx context.Context) (_ []*Record, more bool, err error) {
		if names == nil {
			names, err = storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) ([]string, error) {
				names, _, err := children(conn, parent)
				slices.Sort(names)
				return names, err
			})
			return nil, len(names) > 0, err
		}
		page := names[:min(len(names), pageSize)]
		names = names[len(page):]
		records, err := storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) ([]*Record, error) {
			found := make([][]*Record, len(page))
			err := zkconn.Pipeline(ctx, len(page), func(i int) (err error) {
				found[i], err = s.read(ctx, conn, kind, parent, page[i])
				return err
			})
			return slices.Concat(found...), err
		})
		return records, len(names) > 0, err
	}
}

// read gives a record for a child of 4.x's tree. A name with a slash, such as "eu/report",
// lies deeper, and gets a record only while it is active. Only an empty node counts as an idle record.
func (s zooKeeperSource) read(ctx context.Context, conn *zkconn.Conn, kind Kind, parent, name string) (records []*Record, _ error) {
	node := parent + "/" + name
	found, err := inspect(ctx, conn, kind, node)
	if err != nil || found.stat == nil {
		return nil, err
	}
	record := &Record{Kind: kind, Name: name, Active: len(found.owners) > 0, Owners: found.owners, place: node}
	if kind == Mutex {
		// A token was the czxid of a child.
		record.storedToken = strconv.FormatInt(found.stat.Pzxid, 10)
	}
	nested := strings.Contains(name, "/")
	isSubtree := kind == Mutex && slices.Contains(subtrees, name)
	isNew := isSubtree || node == s.newRoot ||
		slices.Contains(found.others, zkconn.Leases) && slices.Contains(found.others, zkconn.Groups)
	switch {
	case record.Active:
		records = append(records, record)
	case isSubtree && s.newRoot == "":
		records = append(records, &Record{Kind: Other, Name: node,
			Note: "5.x's node, or an idle 4.x mutex whose tokens, up to " + record.storedToken + ", are not carried; left alone"})
	case isNew, nested, strings.HasPrefix(s.newRoot, node+"/"):
	case found.stat.NumChildren == 0 && found.stat.DataLength == 0 && found.stat.EphemeralOwner == 0:
		records = append(records, record)
	default:
		records = append(records, &Record{Kind: Other, Name: node, Note: "it holds data or nodes other than 4.x's; left alone"})
	}
	if isNew {
		return records, nil
	}
	for _, child := range found.others {
		below, err := s.read(ctx, conn, kind, parent, name+"/"+child)
		if err != nil {
			return nil, err
		}
		records = append(records, below...)
	}
	return records, nil
}

// contents is a node's children, sorted out. Its stat is nil if the node is gone.
type contents struct {
	stat *zk.Stat
	// owners are the 4.x nodes that have a latch or a membership there.
	owners []string
	others []string
}

func inspect(ctx context.Context, conn *zkconn.Conn, kind Kind, node string) (found contents, err error) {
	var names []string
	if names, found.stat, err = children(conn, node); err != nil {
		return found, err
	}
	slices.Sort(names)
	for _, name := range names {
		if kind == Mutex && !latchName.MatchString(name) {
			found.others = append(found.others, name)
			continue
		}
		data, stat, err := conn.Get(node + "/" + name)
		switch {
		case errors.Is(err, zk.ErrNoNode):
		case err != nil:
			return found, fmt.Errorf("%s/%s: %w", node, name, err)
		// A 5.x lease may be named like a latch, but holds the id of its session.
		case stat.EphemeralOwner == 0 || kind == Mutex && string(data) == fmt.Sprintf("%016x", uint64(stat.EphemeralOwner)):
			found.others = append(found.others, name)
		case kind == Mutex && len(data) > 0:
			found.owners = append(found.owners, string(data))
		default:
			found.owners = append(found.owners, name)
		}
		if len(found.owners) == maxOwners || ctx.Err() != nil {
			break
		}
	}
	return found, ctx.Err()
}

// children gives a nil Stat for a node that does not exist.
func children(conn *zkconn.Conn, node string) ([]string, *zk.Stat, error) {
	names, stat, err := conn.Children(node)
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return nil, nil, nil
	case err != nil:
		return nil, nil, fmt.Errorf("%s: %w", node, err)
	}
	return names, stat, nil
}

// remove relies on ZooKeeper's refusal to delete a node that has children.
func (s zooKeeperSource) remove(ctx context.Context, records []*Record) (int, error) {
	return storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) (int, error) {
		var deleted atomic.Int64
		err := zkconn.Pipeline(ctx, len(records), func(i int) error {
			gone, err := deleteEmpty(conn, records[i].place)
			if gone {
				deleted.Add(1)
			}
			return err
		})
		return int(deleted.Load()), err
	})
}

func deleteEmpty(conn *zkconn.Conn, node string) (gone bool, _ error) {
	const anyVersion = -1
	switch err := conn.Delete(node, anyVersion); {
	case err == nil, errors.Is(err, zk.ErrNoNode):
		return true, nil
	case errors.Is(err, zk.ErrNotEmpty):
		return false, nil
	default:
		return false, fmt.Errorf("%s: %w", node, err)
	}
}

// removeContainers leaves the mutexes' parent, which is 5.x's root by default.
func (s zooKeeperSource) removeContainers(ctx context.Context, dryRun bool) ([]string, error) {
	return storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) ([]string, error) {
		goes, _, err := conn.Exists(s.members)
		if goes && !dryRun {
			goes, err = deleteEmpty(conn, s.members)
		}
		if !goes {
			return nil, err
		}
		return []string{"Delete the node " + s.members + "."}, nil
	})
}

func (s zooKeeperSource) caveats() []string {
	return []string{"4.x data was looked for under " + s.mutexes + " and " + s.members + ". ZooKeeper may delete an idle mutex's node " +
		"by itself, within about a minute. Such a mutex is not listed. On the same ensemble its next token is higher all the same; " +
		"to carry it to another store, create the empty node " + s.mutexes + "/NAME before apply."}
}
