package main

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// behindProxy gives the trial an address at which its requests are counted.
func (t trial) behindProxy() (trial, *faultproxy.Proxy, error) {
	proxy, err := faultproxy.Start(t.Addr)
	if err == nil {
		t.Addr = proxy.Addr()
	}
	return t, proxy, err
}

// holdAll takes t.Count names, and keeps them as each library asks its users to.
func holdAll(ctx context.Context, t trial, l locker) error {
	for i := range t.Count {
		lock, err := l.lock(ctx, t.name(i, 0))
		if err != nil {
			return err
		}
		if lock.renew != nil {
			go keepRenewing(ctx, t, lock)
		}
	}
	return nil
}

func keepRenewing(ctx context.Context, t trial, lock held) {
	for pause(ctx, t.Lease/3) == nil && lock.renew(ctx) == nil {
		continue
	}
}

// requestRate counts writes to the store's sockets, once things have settled.
func requestRate(t trial, proxy *faultproxy.Proxy) float64 {
	time.Sleep(t.Duration / 2)
	before := proxy.Stats().Writes
	time.Sleep(t.Duration)
	return float64(proxy.Stats().Writes-before) / t.Duration.Seconds()
}

func measureHolding(ctx context.Context, t trial) (figures, error) {
	t, proxy, err := t.behindProxy()
	if err != nil {
		return nil, err
	}
	l, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	before := runtime.NumGoroutine()
	if err := holdAll(ctx, t, l); err != nil {
		return nil, err
	}
	return figures{"requests " + perSecond: requestRate(t, proxy), "goroutines added": float64(max(0, runtime.NumGoroutine()-before))}, nil
}

func measureWaiting(ctx context.Context, t trial) (figures, error) {
	holder, err := t.open(ctx)
	if err == nil {
		err = holdAll(ctx, t, holder)
	}
	if err != nil {
		return nil, err
	}
	t, proxy, err := t.behindProxy()
	if err != nil {
		return nil, err
	}
	waiter, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	for i := range t.Count {
		go waiter.lock(ctx, t.name(i, 0)) //nolint:errcheck // it waits until the process ends
	}
	return figures{"requests " + perSecond: requestRate(t, proxy)}, nil
}

// sessionWatch notes how keep-alives fare.
type sessionWatch struct {
	slowest, longestGap, troubles atomic.Int64
	last                          time.Time
}

func (w *sessionWatch) hear(e simba.Event) {
	switch e.Type {
	case simba.EventSessionRenewed:
		w.slowest.Store(max(w.slowest.Load(), int64(e.Duration)))
		if !w.last.IsZero() {
			w.longestGap.Store(max(w.longestGap.Load(), int64(e.Time.Sub(w.last))))
		}
		w.last = e.Time
	case simba.EventSessionSuspended, simba.EventSessionExpired:
		w.troubles.Add(1)
	}
}

func (w *sessionWatch) addTo(result figures) figures {
	result["slowest keep-alive, ms"], result["suspensions"] = millis(time.Duration(w.slowest.Load())), float64(w.troubles.Load())
	return result
}

func measureKeepAlives(ctx context.Context, t trial) (figures, error) {
	var watch sessionWatch
	client, err := t.client(ctx, simba.WithListener(watch.hear))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	_, err = cycleOn(ctx, t, simbaLocker(client, 0))
	return watch.addTo(figures{"longest gap, ms": millis(time.Duration(watch.longestGap.Load()))}), err
}
