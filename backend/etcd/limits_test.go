package etcd_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/etcd"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func manyNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%0128d", i))
	}
	return names
}

func TestCallsLargerThanATransaction(t *testing.T) {
	t.Parallel()
	s, names := open(t, etcd.New(connect(t, shared.Get(t).Addr()), etcd.WithPrefix(newPrefix())), long), manyNames(3000)
	must(t, s.Join(t.Context(), backend.MembershipRequest{Groups: names}))
	won, err := s.Acquire(t.Context(), backend.AcquireRequest{Names: names[:1000]})
	must(t, err)
	var writes []backend.WriteStateRequest
	var leases []backend.Lease
	for i, name := range names[:backend.MaxStateBatchNames] {
		size := map[bool]int{true: backend.MaxStateBytes, false: 100}[i < 15]
		leases = append(leases, backend.Lease{Name: name, Token: won.Answers[i].Token})
		writes = append(writes, backend.WriteStateRequest{Name: name, Slot: "run", State: backend.State{
			Stamp: backend.Stamp{Token: won.Answers[i].Token}, Value: bytes.Repeat([]byte{0xff}, size),
		}})
	}
	written, err := s.StateStore.(backend.StateBatcher).WriteStates(t.Context(), backend.WriteStatesRequest{Writes: writes})
	if must(t, err); len(written.Accepted) != len(writes) {
		t.Errorf("%d of %d writes were accepted", len(written.Accepted), len(writes))
	}
	must(t, s.ControlStore.DeleteState(t.Context(), backend.DeleteStateRequest{Leases: leases}))

	var shares backend.QueueRequest
	var leaving backend.DequeueRequest
	for id := range int64(300) {
		leaving.Tickets = append(leaving.Tickets, backend.Ticket{Name: "shared", ID: id + 1, Shared: true})
		shares.Tickets = append(shares.Tickets, backend.TicketRequest{Ticket: leaving.Tickets[id], New: true, Take: true})
	}
	queued, err := s.Queuer.Queue(t.Context(), shares)
	must(t, err)
	for i, answer := range queued.Answers {
		if answer.Outcome != backend.Granted || i > 0 && answer.Token <= queued.Answers[i-1].Token {
			t.Fatalf("the share %d got %+v", i, answer)
		}
	}
	stock, err := s.KeepAlive(t.Context(), backend.KeepAliveRequest{})
	if must(t, err); len(stock.Leases) != 1000 || len(stock.Groups) != 3000 || len(stock.Tickets) != 300 {
		t.Errorf("KeepAlive lists %d leases, %d groups and %d tickets", len(stock.Leases), len(stock.Groups), len(stock.Tickets))
	}
	_, err = s.Queuer.Dequeue(t.Context(), leaving)
	must(t, err)
	s.win("shared")
}

func TestServerLimitsAreRefusals(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Etcd("--max-txn-ops=16", "--quota-backend-bytes=1000000"))
	s := open(t, etcd.New(connect(t, server.Addr())), long)
	wantRefusal := func(err error, advice string) {
		t.Helper()
		if !errors.Is(err, backend.ErrRefused) || !strings.Contains(err.Error(), advice) {
			t.Errorf("got the error %v, want a refusal with %q", err, advice)
		}
	}
	wantRefusal(s.Join(t.Context(), backend.MembershipRequest{Groups: manyNames(17)}), "--max-txn-ops")

	held := s.win("job")
	write := backend.WriteStateRequest{Name: "job", Slot: "run", State: backend.State{Stamp: backend.Stamp{Token: held.Token}, Value: make([]byte, backend.MaxStateBytes)}}
	var err error
	for ; err == nil; write.State.Stamp.Seq++ {
		err = s.StateStore.WriteState(t.Context(), write)
	}
	wantRefusal(err, "--auto-compaction-retention")
	must(t, s.keepsAlive(held))
}

func TestALockCycleIsTwoRequestsAndLeavesOnlyAFloor(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	client, prefix := connectWith(t, []string{shared.Get(t).Addr()}, beforeEach(func(string) { requests.Add(1) })), newPrefix()
	s := open(t, etcd.New(client, etcd.WithPrefix(prefix)), long)
	s.release(s.win("job"))
	// On a stalled machine a request is sent again, so one cycle that is not disturbed will do.
	eventually(t, func() error {
		requests.Store(0)
		if s.release(s.win("job")); requests.Load() != 2 {
			return fmt.Errorf("a cycle took %d requests", requests.Load())
		}
		return nil
	})
	must(t, s.Close(t.Context()))
	left, err := client.Get(t.Context(), prefix+"/", clientv3.WithPrefix())
	must(t, err)
	var keys []string
	for _, kv := range left.Kvs {
		keys = append(keys, strings.TrimPrefix(string(kv.Key), prefix))
	}
	if got, want := strings.Join(keys, " "), "/floors/0f8 /recovery/gate /recovery/marker"; got != want {
		t.Errorf("the keys are %s, want %s", got, want)
	}
}
