package etcd_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/etcd"
)

// traffic counts what etcd sends on a client's watches.
type traffic struct{ events, watches atomic.Int64 }

type watchedStream struct {
	grpc.ClientStream
	*traffic
}

func (s watchedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if res, ok := message.(*pb.WatchResponse); ok && err == nil {
		s.events.Add(int64(len(res.Events)))
		if res.Created {
			s.watches.Add(1)
		}
		if res.Canceled {
			s.watches.Add(-1)
		}
	}
	return err
}

func countedStore(t *testing.T) (backend.Backend, *traffic) {
	counts := new(traffic)
	client := connectWith(t, []string{shared.Get(t).Addr()}, grpc.WithChainStreamInterceptor(
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, opts...)
			return watchedStream{stream, counts}, err
		}))
	return etcd.New(client, etcd.WithPrefix(newPrefix())), counts
}

func (c *traffic) awaitWatches(t *testing.T, want int64) {
	t.Helper()
	eventually(t, func() error {
		if got := c.watches.Load(); got != want {
			return fmt.Errorf("etcd has %d watches, want %d", got, want)
		}
		return nil
	})
}

func TestAWaiterHearsOnlyOfWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	store, counts := countedStore(t)
	holder, waiter := open(t, store, long), open(t, store, long)
	held := holder.win("job")
	waiter.Watcher.Watch(backend.WatchRequest{Names: []string{"job"}})
	waiter.awaitHint(backend.HintLease)
	for _, other := range []string{"jo", "job2", "job.1"} {
		holder.release(holder.win(other))
	}
	holder.release(held)
	waiter.awaitHint(backend.HintLease)
	if got := counts.events.Load(); got != 1 {
		t.Errorf("etcd sent %d events, want just the release", got)
	}
	waiter.Watcher.Unwatch(backend.WatchRequest{Names: []string{"job"}})
	counts.awaitWatches(t, 0)
}

var soleTicket = backend.Ticket{Name: "job", ID: 1}

func (s session) ask() backend.TicketAnswer {
	s.t.Helper()
	res, err := s.Queuer.Queue(s.t.Context(), backend.QueueRequest{Tickets: []backend.TicketRequest{{Ticket: soleTicket, New: true, Take: true}}})
	must(s.t, err)
	return res.Answers[0]
}

func (s session) awaitTurn() {
	s.t.Helper()
	for limit := time.After(patience); ; {
		select {
		case hint := <-s.hints:
			if hint.Kind == backend.HintTicket && hint.Ticket == soleTicket.ID {
				return
			}
		case <-limit:
			s.t.Fatal("no hint came at the ticket's turn")
		}
	}
}

func TestATurnCostsNoMoreInALongQueue(t *testing.T) {
	t.Parallel()
	const length = 60
	for name, givesUp := range map[string]func(place int) bool{
		"all stay":          func(int) bool { return false },
		"a third give up":   func(place int) bool { return place%3 == 1 },
		"the front give up": func(place int) bool { return place < length/2 },
		"the back give up":  func(place int) bool { return place > length/2 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, counts := countedStore(t)
			holder := open(t, store, long)
			held := holder.win("job")
			var staying, leaving []session
			for place := range length {
				waiter := open(t, store, long)
				waiter.ask()
				waiter.awaitHint(backend.HintsOn)
				if answer := waiter.ask(); !answer.Hinted || answer.Ahead != place {
					t.Fatalf("the waiter in place %d was answered %+v", place, answer)
				}
				if givesUp(place) {
					leaving = append(leaving, waiter)
				} else {
					staying = append(staying, waiter)
				}
			}
			for _, waiter := range leaving {
				_, err := waiter.Queuer.Dequeue(t.Context(), backend.DequeueRequest{Tickets: []backend.Ticket{soleTicket}})
				must(t, err)
			}
			counts.awaitWatches(t, int64(len(staying)))

			counts.events.Store(0)
			for _, waiter := range staying {
				holder.release(held)
				waiter.awaitTurn()
				answer := waiter.ask()
				if answer.Outcome != backend.Granted {
					t.Fatalf("a waiter that was told of its turn was answered %+v", answer)
				}
				// A feed that is no longer used lasts for some seconds, and its events would count.
				must(t, holder.Close(t.Context()))
				holder, held = waiter, backend.Lease{Name: "job", Token: answer.Token}
			}
			// A turn is three events, and no more than ten sessions are near enough to hear them.
			if got, limit := counts.events.Load(), int64(30*len(staying)); got > limit {
				t.Errorf("etcd sent %d events for %d turns, want at most %d", got, len(staying), limit)
			}
		})
	}
}
