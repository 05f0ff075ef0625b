package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"
)

// measureFailover times a waiter's win after a release, and after a SIGKILL.
func measureFailover(ctx context.Context, t trial) (figures, error) {
	holder, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	waiter, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	await := func(name string) <-chan error {
		won := make(chan error, 1)
		go func() { _, err := waiter.lock(ctx, name); won <- err }()
		return won
	}

	lock, err := holder.lock(ctx, t.name(1, 0))
	if err != nil {
		return nil, err
	}
	won := await(t.name(1, 0))
	time.Sleep(t.Hold) // for the waiter to reach its slowest pace
	released := time.Now()
	if err := errors.Join(lock.release(ctx), <-won); err != nil {
		return nil, err
	}
	result := figures{"after a clean stop, ms": millis(time.Since(released))}

	t.Kind = "victim"
	victim, err := t.command(ctx)
	if err != nil {
		return nil, err
	}
	out, err := victim.StdoutPipe()
	if err = errors.Join(err, victim.Start()); err != nil {
		return nil, err
	}
	defer victim.Wait() //nolint:errcheck // it is killed
	lines := bufio.NewScanner(out)
	lines.Scan()
	won = await(t.name(0, 0))
	if !lines.Scan() {
		return nil, errors.New("the holder ended by itself")
	}
	renewed := time.Now()
	err = errors.Join(victim.Process.Kill(), <-won)
	result["after SIGKILL, % of the lease"] = 100 * float64(time.Since(renewed)) / float64(t.Lease)
	return result, err
}

// playVictim says when it holds the lock, and when it has just renewed it.
func playVictim(ctx context.Context, t trial) (figures, error) {
	l, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	lock, err := l.lock(ctx, t.name(0, 0))
	if err != nil {
		return nil, err
	}
	fmt.Println("held")
	if lock.remaining == nil {
		// Those that renew by themselves do so after a third of the lease.
		time.Sleep(t.Lease/3 + 5*time.Millisecond)
	} else {
		time.Sleep(t.Lease / 4)
		for last := t.Lease; lock.remaining() <= last; time.Sleep(time.Millisecond) {
			if last = lock.remaining(); last == 0 {
				return nil, errors.New("the lock was lost before it was renewed")
			}
		}
	}
	if lock.renew != nil {
		err = lock.renew(ctx)
	}
	if err != nil {
		return nil, err
	}
	fmt.Println("renewed")
	return nil, pause(ctx, time.Minute)
}
