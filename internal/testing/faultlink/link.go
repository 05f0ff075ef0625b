// Package faultlink stands between one client and a backend, and makes calls
// fail, hang or land late. It starts no goroutine, so it works in virtual time.
package faultlink

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// ErrDown is the error of a call that a fault has failed.
var ErrDown = errors.New("the store is down")

// Fault decides what becomes of a call, which it knows by the contract's method
// name. Each time that it calls land, the request reaches the store, even if the
// caller has given up. It may return nil only after land has.
type Fault func(ctx context.Context, method string, land func() error) error

// Link is a backend that counts calls and passes each through the current fault.
// Its sessions are offered with the abilities that the store's have.
type Link struct {
	store backend.Backend

	mu     sync.Mutex
	fault  Fault
	muted  bool
	healed chan struct{}
	counts map[string]int
	notify func(backend.Hint) // of the latest session
}

// New returns a sound link to a store.
func New(store backend.Backend) *Link {
	return &Link{store: store, healed: make(chan struct{}), counts: map[string]int{}}
}

// Set replaces the fault, and lets hints through. Nil is no fault.
func (l *Link) Set(f Fault) { l.set(f, false) }

func (l *Link) set(f Fault, muted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault, l.muted = f, muted
}

// Mute says whether the store's hints are dropped, and keeps the fault.
func (l *Link) Mute(muted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.muted = muted
}

// On applies a fault to one method alone.
func (l *Link) On(method string, f func(land func() error) error) {
	l.Set(func(_ context.Context, called string, land func() error) error {
		if called != method {
			return land()
		}
		return f(land)
	})
}

// Once applies a fault to the next call of one method.
func (l *Link) Once(method string, f func(land func() error) error) {
	var first sync.Once
	l.On(method, func(land func() error) error {
		apply := func(land func() error) error { return land() }
		first.Do(func() { apply = f })
		return apply(land)
	})
}

// Fail refuses every call at once, and drops hints.
func (l *Link) Fail() {
	l.set(func(context.Context, string, func() error) error { return ErrDown }, true)
}

// Silence drops hints and holds every call until Heal, as a driver that ignores
// its context does. Those calls then fail.
func (l *Link) Silence() {
	l.mu.Lock()
	healed := l.healed
	l.mu.Unlock()
	l.set(func(context.Context, string, func() error) error {
		<-healed
		return ErrDown
	}, true)
}

// Delay makes each call take d on the way there, and d on the way back.
func (l *Link) Delay(d time.Duration) {
	l.Set(func(_ context.Context, _ string, land func() error) error {
		time.Sleep(d)
		defer time.Sleep(d)
		return land()
	})
}

// Heal removes the fault, and lets hints through.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.healed)
	l.fault, l.muted, l.healed = nil, false, make(chan struct{})
}

// Count is how many calls of a method were made, whatever became of them.
func (l *Link) Count(method string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[method]
}

// Hint gives a hint to the session that was opened last, even on a muted link.
func (l *Link) Hint(hint backend.Hint) {
	l.mu.Lock()
	notify := l.notify
	l.mu.Unlock()
	if notify != nil {
		notify(hint)
	}
}

// LoseReply lets a call land, and fails it all the same.
func LoseReply(land func() error) error {
	_ = land()
	return ErrDown
}
