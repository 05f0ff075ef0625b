package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
)

// marker is the node of the [recovery.Marker]. It lies among the sessions because
// every account may create nodes there, and older nodes pass over what is no session id.
func (l layout) marker() dir { return dir(l.sessions.child(names.OwnPrefix + "recovery")) }

// identifyEnsemble tells the marker's parent from a copy of it, since no client can
// choose a node's czxid or ctime. A restart and a new leader change neither. The parent
// cannot be replaced while a session's node is in it, so a session asks once.
func (t tree) identifyEnsemble() (string, error) {
	exists, stat, err := t.conn.Exists(string(t.sessions))
	if err != nil || !exists {
		return "", about(string(t.sessions), err)
	}
	return fmt.Sprintf("%d-%d", stat.Czxid, stat.Ctime), nil
}

// readMarker returns a nil Stat if there is no marker's node.
func (t tree) readMarker() (recovery.Marker, *zk.Stat, error) {
	node := string(t.marker())
	data, stat, err := t.conn.Get(node)
	if err != nil {
		return recovery.Marker{}, nil, about(node, unless(zk.ErrNoNode, err))
	}
	return decodeMarker(data), stat, nil
}

// sight reads the marker and looks for signs of a loss. The caller sets Now.
func (t tree) sight(ensemble string) (recovery.Sight, *zk.Stat, error) {
	marker, stat, err := t.readMarker()
	seen := recovery.Sight{Marker: marker, Server: ensemble}
	switch {
	case stat == nil:
	case marker.Created != 0 && marker.Server != ensemble:
		seen.Suspicion = backend.CauseServerChanged
	case marker.Created == 0 || stat.NumChildren == 0:
		// Someone has overwritten the marker, or is deleting the tree and has got to the gate.
		seen.Suspicion = backend.CauseWritesLost
	}
	return seen, stat, err
}

// markerWriter is the [recovery.Source] for one call of a session.
type markerWriter struct {
	*session
	looked *zk.Stat // the marker's, at the latest look
}

// Look reads the clock last, so that a wait never begins before the loss that it
// found. A follower may answer with an old marker. That is harmless, since a write
// checks the marker's version, and a grant its gate, at the leader.
func (w *markerWriter) Look(context.Context) (seen recovery.Sight, err error) {
	if seen, w.looked, err = w.sight(w.ensemble); err != nil {
		return seen, err
	}
	now, err := w.confirm()
	seen.Now = now.UnixMilli()
	return seen, err
}

func (w *markerWriter) Replace(_ context.Context, seen recovery.Sight, next recovery.Marker) (bool, error) {
	if w.looked == nil || next.WaitUntil != seen.Marker.WaitUntil {
		return w.replaceWithGate(seen, next)
	}
	// The gate tells this marker from a new one that has reached the same version.
	return w.commit(presence(w.gate(next.WaitUntil)), &zk.SetDataRequest{Path: string(w.marker()), Data: encodeMarker(next), Version: w.looked.Version})
}

// replaceWithGate also makes the next marker's gate its only one.
func (w *markerWriter) replaceWithGate(seen recovery.Sight, next recovery.Marker) (bool, error) {
	stored, stat, err := w.readMarker()
	if err != nil || stored.Written != seen.Marker.Written {
		return false, err
	}
	gates, err := w.children(w.marker())
	if err != nil {
		return false, err
	}
	acl, err := w.sharedACL()
	if err != nil {
		return false, err
	}
	node, ops := string(w.marker()), []any{presence(w.self)}
	for _, name := range gates {
		parent := dir(w.marker().child(name))
		children, err := w.children(parent)
		if err != nil {
			return false, err
		}
		for _, child := range children {
			ops = append(ops, deletion(parent.child(child)))
		}
		ops = append(ops, deletion(string(parent)))
	}
	if stat == nil {
		ops = append(ops, &zk.CreateRequest{Path: node, Data: encodeMarker(next), Acl: acl})
	} else {
		ops = append(ops, &zk.SetDataRequest{Path: node, Data: encodeMarker(next), Version: stat.Version})
	}
	gate := w.gate(next.WaitUntil)
	return w.commit(append(ops, &zk.CreateRequest{Path: path.Dir(gate), Acl: acl}, &zk.CreateRequest{Path: gate, Acl: acl})...)
}

// commit reports false if another client has changed the marker first.
func (w *markerWriter) commit(ops ...any) (bool, error) {
	_, err := w.conn.Multi(ops...)
	if errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNotEmpty) {
		return false, nil
	}
	return err == nil, about(string(w.marker()), err)
}

// sharedACL lets all who may open a session keep the marker, whoever of them made it.
func (t tree) sharedACL() ([]zk.ACL, error) {
	acl, _, err := t.conn.GetACL(string(t.sessions))
	// The servers hide digests from an account that is no administrator of the node.
	hidden := func(rule zk.ACL) bool { return rule.Scheme == "digest" && strings.HasSuffix(rule.ID, ":x") }
	if errors.Is(err, zk.ErrNoAuth) || slices.ContainsFunc(acl, hidden) {
		return t.acl, nil
	}
	for i, rule := range acl {
		if rule.Perms&zk.PermCreate != 0 {
			acl[i].Perms |= zk.PermRead | zk.PermWrite | zk.PermDelete
		}
	}
	return acl, about(string(t.sessions), err)
}

// markerReader is the marker for a call that must write nothing, and so has only
// this host's clock.
type markerReader struct{ tree }

func (r markerReader) Look(context.Context) (recovery.Sight, error) {
	ensemble, err := r.identifyEnsemble()
	if err != nil {
		return recovery.Sight{}, err
	}
	seen, _, err := r.sight(ensemble)
	seen.Now = time.Now().UnixMilli()
	return seen, err
}

func (markerReader) Replace(context.Context, recovery.Sight, recovery.Marker) (bool, error) {
	return false, errors.New("only a session may write the recovery marker")
}

// callerSource finds the real source in the context. A store has one keeper, whose
// memory must outlast its sessions, but each call must go over its own connection.
type callerSource struct{}

func withSource(ctx context.Context, source recovery.Source) context.Context {
	return context.WithValue(ctx, callerSource{}, source)
}

func (key callerSource) Look(ctx context.Context) (recovery.Sight, error) {
	return ctx.Value(key).(recovery.Source).Look(ctx)
}

func (key callerSource) Replace(ctx context.Context, seen recovery.Sight, next recovery.Marker) (bool, error) {
	return ctx.Value(key).(recovery.Source).Replace(ctx, seen, next)
}

func (s *session) checkMarker(ctx context.Context, loss *backend.Loss) (backend.Recovery, error) {
	return s.store.keeper.Check(withSource(ctx, &markerWriter{session: s}), s.client, loss)
}
