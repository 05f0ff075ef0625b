package statuspage_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/cmd/simba/internal/statuspage"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

// store is a memory store whose listings are counted, and can be disturbed.
type store struct {
	backend.Backend
	t *testing.T

	mu      sync.Mutex
	lists   int
	disturb func(context.Context, *backend.ListResult) error
}

func newStore(t *testing.T) *store { return &store{Backend: memory.New(), t: t} }

func (s *store) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	s.mu.Lock()
	if req.Slot == names.SummarySlot { // the first of each read
		s.lists++
	}
	disturb := s.disturb
	s.mu.Unlock()
	listed, err := s.Backend.(backend.Lister).List(ctx, req)
	if err == nil && disturb != nil {
		err = disturb(ctx, &listed)
	}
	return listed, err
}

func (s *store) listCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists
}

func (s *store) onList(disturb func(context.Context, *backend.ListResult) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disturb = disturb
}

func refuse(context.Context, *backend.ListResult) error { return errors.New("connection refused") }

func (s *store) config() statuspage.Config {
	return statuspage.Config{Store: s, StoreURL: "postgres://app:hunter2@db/shop", Timeout: 10 * time.Second, Log: slog.New(slog.DiscardHandler)}
}

func (s *store) handler() http.Handler { return statuspage.Handler(s.t.Context(), s.config()) }

// node is a session that outlasts the test.
type node struct {
	backend.Session
	t *testing.T
}

func (s *store) node(host string, pairs ...string) node {
	metadata := map[string]string{"host": host}
	for i := 0; i < len(pairs); i += 2 {
		metadata[pairs[i]] = pairs[i+1]
	}
	opened, err := s.OpenSession(s.t.Context(), backend.OpenRequest{LeaseDuration: time.Hour, Metadata: metadata})
	must(s.t, err)
	return node{Session: opened.Session, t: s.t}
}

func (n node) hold(names ...string) node {
	_, err := n.Acquire(n.t.Context(), backend.AcquireRequest{Names: names})
	must(n.t, err)
	return n
}

// join declares a count of partitions unless it is 0, and holds those given.
func (n node) join(group string, count int, partitions ...int) node {
	groups := []string{group}
	if count > 0 {
		groups = append(groups, group+"@"+strconv.Itoa(count))
	}
	must(n.t, n.Join(n.t.Context(), backend.MembershipRequest{Groups: groups}))
	var names []string
	for _, partition := range partitions {
		names = append(names, group+"."+strconv.Itoa(partition))
	}
	return n.hold(names...)
}

// record takes a name that nobody has held, and writes its run record.
func (n node) record(name string, record calendar.Record) node {
	record.Settled, record.Ended = record.Tick, record.Tick.Add(time.Duration(record.DurationMillis)*time.Millisecond)
	value, err := record.Encode()
	must(n.t, err)
	n.hold(name)
	state := backend.State{Stamp: backend.Stamp{Token: 1, Seq: 1}, Value: value}
	must(n.t, n.Session.(backend.StateStore).WriteState(n.t.Context(), backend.WriteStateRequest{Name: name, Slot: names.RunSlot, State: state}))
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
