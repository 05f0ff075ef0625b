package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/internal/testing/faultproxy"
)

func (r *run) contention(ctx context.Context) error {
	for _, hold := range []time.Duration{time.Millisecond, 10 * time.Millisecond} {
		t := trial{Kind: "contention", Workers: 8, Hold: hold, Duration: 2 * r.duration}
		if _, err := r.compare(ctx, fmt.Sprint("Eight clients on one name, holding for ", hold), t, min(r.trials, 3), r.rivals()); err != nil {
			return err
		}
	}
	return nil
}

// queue measures what waiting in order costs, and what it gives.
func (r *run) queue(ctx context.Context) error {
	const places = 3
	few, many, distance, turns := r.size(8), r.size(100), 2*time.Millisecond, min(r.trials, 3)
	if r.store.name == "zookeeper" {
		distance = 10 * time.Millisecond
	}
	type measurement struct {
		title string
		trial
		trials    int
		libraries []library
	}
	all := []measurement{
		{fmt.Sprintf("Handoffs among %d clients", few), trial{Kind: "contention", Workers: few, Duration: r.duration}, turns, r.rivals()},
		{fmt.Sprintf("Handoffs among %d clients", many), trial{Kind: "contention", Workers: many, Duration: 2 * r.duration}, min(turns, 2), r.rivals()},
		{fmt.Sprintf("A semaphore of %d among %d clients", places, few), trial{Kind: "contention", Workers: few, Limit: places, Duration: r.duration}, turns, semaphoresOf(r.store.name)},
	}
	if r.store.name != "sqlite" { // It has no socket at which to count or to delay.
		all = append(all,
			measurement{fmt.Sprintf("Requests of %d clients", many), trial{Kind: "requests", Workers: many, Duration: 3 * r.duration}, 1, r.rivals()},
			measurement{fmt.Sprintf("One of %d clients is %v further away", few, distance), trial{Kind: "distance", Workers: few, Distance: distance, Duration: 4 * r.duration}, 1, r.rivals()})
	}
	if r.store.name != "sqlite" && !r.quick {
		// A client can have its share only if it is back in the queue before the others have had a turn each.
		longer := all[len(all)-1]
		longer.Hold, longer.libraries = 10*time.Millisecond, longer.libraries[:1]
		all = append(all, longer)
	}
	if r.quick {
		// The contention suite has run the first two, and the peers' locks.
		all = all[2:]
		for i := 1; i < len(all); i++ {
			all[i].libraries = all[i].libraries[:1]
		}
	}
	for _, m := range all {
		m.Hold = cmp.Or(m.Hold, time.Millisecond)
		if _, err := r.compare(ctx, fmt.Sprint(m.title, ", holding for ", m.Hold), m.trial, m.trials, m.libraries); err != nil {
			return err
		}
	}
	return nil
}

// contend gives each worker a client of its own, on one name, and returns their rates.
// The first client connects to firstAddr. Each holder calls granted.
func contend(ctx context.Context, t trial, firstAddr string, granted func()) (rates []float64, err error) {
	clients := make([]locker, t.Workers)
	for i := range clients {
		own := t
		if i == 0 {
			own.Addr = firstAddr
		}
		if clients[i], err = own.open(ctx); err != nil {
			return nil, err
		}
		defer clients[i].close()
	}
	var inside atomic.Int64
	turn := func(worker int, holding func()) error {
		lock, err := clients[worker].lock(ctx, t.Prefix)
		if err != nil {
			return err
		}
		if holders := inside.Add(1); holders > int64(max(t.Limit, 1)) {
			return fmt.Errorf("%d clients hold the name", holders)
		}
		holding()
		time.Sleep(t.Hold)
		inside.Add(-1)
		return lock.release(ctx)
	}
	// A client's first wait opens connections and prepares statements, which can outlast the warm-up.
	if err := together(t.Workers, func(worker int) error { return turn(worker, func() {}) }); err != nil {
		return nil, err
	}
	return timeLoops(t, func(worker, _ int) error { return turn(worker, granted) })
}

func measureContention(ctx context.Context, t trial) (figures, error) {
	rates, err := contend(ctx, t, t.Addr, func() {})
	if err != nil {
		return nil, err
	}
	return figures{perSecond: sum(rates), "smallest share, %": 100 * slices.Min(rates) / max(sum(rates), 1), clientsServed: countServed(rates)}, nil
}

const clientsServed = "clients served"

func countServed(rates []float64) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(rates), func(rate float64) bool { return rate == 0 })))
}

// measureRequests counts all writes to the store's sockets, keep-alives and releases included.
// It leaves out the warm-up, in which connections are made, and the end, when the queue shrinks.
func measureRequests(ctx context.Context, t trial) (figures, error) {
	t, proxy, err := t.behindProxy()
	if err != nil {
		return nil, err
	}
	defer proxy.Close()
	var (
		mu             sync.Mutex
		began          time.Time
		writes, grants int
		last           = -1
	)
	rates, err := contend(ctx, t, t.Addr, func() {
		mu.Lock()
		defer mu.Unlock()
		if began.IsZero() {
			began = time.Now()
		}
		if since := time.Since(began) - t.warmUp(); since < 0 || since > t.Duration {
			return
		}
		now := proxy.Stats().Writes
		if last >= 0 {
			writes, grants = writes+now-last, grants+1
		}
		last = now
	})
	return figures{"requests for each grant": float64(writes) / float64(max(grants, 1)), clientsServed: countServed(rates)}, err
}

func measureDistance(ctx context.Context, t trial) (figures, error) {
	distant, proxy, err := t.behindProxy()
	if err != nil {
		return nil, err
	}
	defer proxy.Close()
	proxy.Delay(faultproxy.Both, t.Distance/2)
	rates, err := contend(ctx, t, distant.Addr, func() {})
	if err != nil {
		return nil, err
	}
	return figures{perSecond: sum(rates), "its share ÷ a fair one": rates[0] * float64(t.Workers) / max(sum(rates), 1)}, nil
}
