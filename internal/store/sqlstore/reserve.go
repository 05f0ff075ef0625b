package sqlstore

import (
	"context"
	"sync"
	"time"
)

// Lender lends connections of the kind C.
type Lender[C any] interface {
	Get(ctx context.Context) (C, error)
	Put(conn C)
}

// Pool is a pool that the application may exhaust. Two values for one pool are equal.
type Pool[C any] interface {
	Lender[C]
	// Full says that Get would have to wait for a Put.
	Full() bool
	// Exhausted is the function [Exhausted] for this pool.
	Exhausted(cause error) error
	// SetAside returns a lender of one connection that the application cannot take.
	SetAside() (_ Lender[C], giveUp func())
}

// Reserver is a [Driver] on a pool of the application's.
type Reserver interface {
	// Reserve is the function [Reserve] for that pool. Each session calls it.
	Reserve() (release func())
}

// reserve is the connection that is set aside from a pool. All stores on that pool
// share it, or a few of them would leave the application none.
type reserve[C any] struct {
	Lender[C]
	giveUp func()
	turn   turns
	users  int // sessions and statements, counted under the lock of reserves
}

var reserves = struct {
	sync.Mutex
	byPool map[any]any // a *reserve[C] for each Pool[C]
}{byPool: map[any]any{}}

// Reserve has a connection set aside for [Use], until it is released.
func Reserve[C any](pool Pool[C]) (release func()) {
	reserves.Lock()
	defer reserves.Unlock()
	r, exists := reserves.byPool[pool].(*reserve[C])
	if !exists {
		r = &reserve[C]{turn: turns{limit: func() places { return onePlace }}}
		r.Lender, r.giveUp = pool.SetAside()
		reserves.byPool[pool] = r
	}
	r.users++
	return sync.OnceFunc(func() { r.leave(pool) })
}

// joinReserve returns nil if nothing is set aside.
func joinReserve[C any](pool Pool[C]) *reserve[C] {
	reserves.Lock()
	defer reserves.Unlock()
	r, exists := reserves.byPool[pool].(*reserve[C])
	if exists {
		r.users++
	}
	return r
}

func (r *reserve[C]) leave(pool Pool[C]) {
	reserves.Lock()
	r.users--
	last := r.users == 0
	if last {
		delete(reserves.byPool, pool)
	}
	reserves.Unlock()
	if last {
		r.giveUp()
	}
}

// Use lends a connection to use: the one that is set aside or, while that is in use,
// whichever comes first of it and the pool's.
func Use[C any](ctx context.Context, pool Pool[C], p Priority, use func(C) error) error {
	r := joinReserve(pool)
	if r == nil {
		return useFrom(ctx, pool, use)
	}
	defer r.leave(pool)
	if granted := r.turn.ask(p); granted != nil {
		offers, stop := offer(ctx, pool)
		select {
		case conn := <-offers:
			r.turn.withdraw(p, granted)
			stop()
			defer pool.Put(conn)
			return use(conn)
		case <-ctx.Done():
			r.turn.withdraw(p, granted)
			if stop(); pool.Full() {
				return pool.Exhausted(ctx.Err())
			}
			return waitedInVain(ctx.Err())
		case <-granted:
			stop()
		}
	}
	defer r.turn.end(p)
	return useFrom(ctx, r.Lender, use)
}

func useFrom[C any](ctx context.Context, from Lender[C], use func(C) error) error {
	conn, err := from.Get(ctx)
	if err != nil {
		return err
	}
	defer from.Put(conn)
	return use(conn)
}

// offer asks a pool for a connection until stop is called. If the pool fails, it offers none.
func offer[C any](ctx context.Context, pool Pool[C]) (_ <-chan C, stop func()) {
	// A dial may finish: MySQL bans a host that breaks off too many.
	const dialGrace = 2 * time.Second
	offers, stopped := make(chan C), make(chan struct{})
	getting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	dials := !pool.Full()
	go func() {
		defer cancel()
		if conn, err := pool.Get(getting); err == nil {
			select {
			case offers <- conn:
			case <-stopped:
				pool.Put(conn)
			}
		}
	}()
	return offers, func() {
		if close(stopped); dials && getting.Err() == nil {
			time.AfterFunc(dialGrace, cancel)
		} else {
			cancel()
		}
	}
}
