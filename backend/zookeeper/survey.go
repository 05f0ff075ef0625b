package zookeeper

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// maxSurveyed is the most queues that a session keeps the names of.
const maxSurveyed = 4096

// survey lets an acquire prove for nothing that a name has no queue.
//
// A transaction can test that a node is missing only by creating and deleting it, which is
// half as much again as a lock costs. But every grant checks the gate anyway, and whoever creates
// a queue raises the gate's version. So at the version of a survey, only the names in it can have one.
type survey struct {
	mu      sync.Mutex
	gate    string // empty if there is no survey, or it is out of date
	version int32
	link    *zkconn.Link // on which the gate is watched
	queued  map[string]struct{}
}

// outdate is told of every watch that fires. The gate's saves an acquire that would fail.
func (v *survey) outdate(node string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if node == v.gate {
		v.gate, v.queued = "", nil
	}
}

// suspects gives the gate's version to check, and the names that may have a queue even
// so. The set that it went by is for [survey.clear].
func (v *survey) suspects(gate string, asked ...pending) (version int32, names []string, queued map[string]struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range asked {
		if _, found := v.queued[p.name]; found || gate != v.gate {
			names = append(names, p.name)
		}
	}
	if len(names) == len(asked) {
		return anyVersion, names, v.queued
	}
	return v.version, names, v.queued
}

// clear notes that names were found without a queue. A newer survey has another set, which stays as it is.
func (v *survey) clear(queued map[string]struct{}, names []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names {
		delete(queued, name)
	}
}

// surveyQueues makes a survey unless there is one. If it cannot, acquires test each name.
func (s *session) surveyQueues(ctx context.Context, link *zkconn.Link, latest backend.Recovery) {
	if latest.Remaining > 0 {
		return
	}
	pass, err := s.store.keeper.Admit(withSource(ctx, &markerWriter{session: s}), s.client)
	if err != nil {
		return
	}
	v, gate := s.survey, s.gate(pass.WaitUntil)
	v.mu.Lock()
	current := v.gate == gate && v.link == link
	v.mu.Unlock()
	if current {
		return
	}
	before, err := s.conn.WatchNode(gate)
	if err != nil {
		return
	}
	exists, parent, err := s.conn.Exists(string(s.queues))
	var names []string
	if err == nil && exists && parent.NumChildren > maxSurveyed {
		return
	} else if err == nil && exists && parent.NumChildren > 0 {
		names, err = s.children(s.queues)
	}
	if unless(zk.ErrNoAuth, err) != nil {
		return
	}
	queued := make(map[string]struct{}, len(names))
	for _, name := range names {
		queued[name] = struct{}{}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.gate, v.version, v.link, v.queued = gate, before.Version, link, queued
}

// takeUnlessQueued is [session.take] for names that must have no queue.
func (s *session) takeUnlessQueued(gate string, asked []pending) error {
	version, suspects, queued := s.survey.suspects(gate, asked...)
	conditions := []any{&zk.CheckVersionRequest{Path: gate, Version: version}}
	for _, name := range suspects {
		node := string(s.queue(name))
		conditions = append(conditions, s.ephemeral(node, ""), deletion(node))
	}
	err := s.take(conditions, asked)
	switch {
	case err == nil && len(suspects) > 0 && slices.ContainsFunc(asked, func(p pending) bool { return isGrant(*p.answer) }):
		s.survey.clear(queued, suspects)
	case !errors.As(err, new(unmetError)):
	case errors.Is(err, zk.ErrBadVersion):
		s.survey.outdate(gate)
		return s.takeUnlessQueued(gate, asked)
	case errors.Is(err, zk.ErrNodeExists):
		return nil
	default:
		// The store has no queues, or none for this account, which is then outside their order.
		return about(string(s.leases), s.take([]any{presence(gate)}, asked))
	}
	return err
}

// answerQueued answers a free name that has tickets. It removes a queue that has none left.
func (s *session) answerQueued(gate string, p pending) error {
	if _, suspects, _ := s.survey.suspects(gate, p); len(suspects) == 0 {
		return nil
	}
	node := string(s.queue(p.name))
	exists, stat, err := s.conn.Exists(node)
	switch {
	case err != nil || !exists:
	case stat.NumChildren > 0:
		*p.answer = backend.Answer{Outcome: backend.Held}
	default:
		err = unless(zk.ErrNotEmpty, unless(zk.ErrNoNode, s.conn.Delete(node, anyVersion)))
	}
	return about(node, unless(zk.ErrNoAuth, err))
}
