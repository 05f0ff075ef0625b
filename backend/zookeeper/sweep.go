package zookeeper

import (
	"maps"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/internal/store/zkconn"
)

// sweepAfter lets a busy name keep its queue from one turn to the next.
const sweepAfter = time.Second

// noteLeft is for a queue in which the session has no ticket any more. The servers remove
// an empty one too, but only 10,000 a minute, and names that come from data can outrun that.
func (s *session) noteLeft(name string) {
	s.lines.change(func() {
		if s.lines.left == nil {
			s.lines.left = map[string]struct{}{}
			time.AfterFunc(sweepAfter, s.sweep)
		}
		s.lines.left[name] = struct{}{}
	})
}

// sweep deletes the queues that the session has left, unless they have tickets.
func (s *session) sweep() {
	var names []string
	s.lines.change(func() {
		names = slices.DeleteFunc(slices.Collect(maps.Keys(s.lines.left)), func(name string) bool { return s.lines.byName[name] != nil })
		s.lines.left = nil
	})
	// What this misses is left to the servers.
	_ = zkconn.Pipeline(s.life, len(names), func(i int) error {
		return unless(zk.ErrNotEmpty, unless(zk.ErrNoNode, s.conn.Delete(string(s.queue(names[i])), anyVersion)))
	})
}
