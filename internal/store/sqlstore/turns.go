package sqlstore

import (
	"context"
	"math"
	"slices"
	"sync"
)

// Priority orders the statements that wait for a connection.
type Priority int

// The priorities, highest first.
const (
	forKeepAlive Priority = iota
	// Ordinary is that of acquires, releases and reads.
	Ordinary
	forState
	// forIdler is that of a task that has the connection only while no statement needs it.
	forIdler
)

// mostOvertaking is how many ordinary statements may pass one about state, which might
// otherwise never run beside a busy lock.
const mostOvertaking = 8

// places has, for each priority, how many statements of it or of a lower one may run at once.
type places [forIdler + 1]int

var onePlace = places{1, 1, 1, 1}

// placesIn leaves one of a pool's connections to keep-alives, and one more to ordinary
// statements, as far as there are enough. A capacity of 0 is no limit.
func placesIn(capacity int) places {
	if capacity == 0 {
		capacity = math.MaxInt
	}
	return places{forKeepAlive: math.MaxInt, Ordinary: max(1, capacity-1), forState: max(1, capacity-2), forIdler: 1}
}

// turns is a semaphore whose waiters go by their [Priority].
type turns struct {
	limit func() places

	mu        sync.Mutex
	taken     places
	waiting   [forIdler + 1][]chan struct{}
	overtaken int
	// wakeIdler, if set, asks the idler to end its turn.
	wakeIdler func()
}

// take waits for a turn, which the caller must end unless there is an error.
func (t *turns) take(ctx context.Context, p Priority) error {
	granted := t.ask(p)
	if granted == nil {
		return nil
	}
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		t.withdraw(p, granted)
		return ctx.Err()
	}
}

// ask returns nil if the turn has begun, or else a channel that is closed when it does.
func (t *turns) ask(p Priority) (granted chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hasRoom(p) {
		t.count(p, 1)
		return nil
	}
	if t.wakeIdler != nil && p != forIdler {
		t.wakeIdler()
	}
	granted = make(chan struct{})
	t.waiting[p] = append(t.waiting[p], granted)
	return granted
}

// withdraw undoes an ask, whether its turn has begun or not.
func (t *turns) withdraw(p Priority, granted chan struct{}) {
	t.mu.Lock()
	at := slices.Index(t.waiting[p], granted)
	if at >= 0 {
		t.waiting[p] = slices.Delete(t.waiting[p], at, at+1)
	}
	t.mu.Unlock()
	if at < 0 {
		t.end(p)
	}
}

func (t *turns) end(p Priority) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count(p, -1)
	t.admit()
}

// limitRose lets in those who now have room, and wakes the idler.
func (t *turns) limitRose() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.admit(); t.wakeIdler != nil {
		t.wakeIdler()
	}
}

// idle runs a task in a turn of its own. Its context ends as soon as a statement waits.
func (t *turns) idle(ctx context.Context, task func(unwanted context.Context) error) error {
	if err := t.take(ctx, forIdler); err != nil {
		return err
	}
	defer t.end(forIdler)
	unwanted, wake := context.WithCancel(ctx)
	defer wake()
	t.mu.Lock()
	t.wakeIdler = wake
	if slices.ContainsFunc(t.waiting[:forIdler], func(queue []chan struct{}) bool { return len(queue) > 0 }) {
		wake()
	}
	t.mu.Unlock()
	return task(unwanted)
}

func (t *turns) admit() {
	order := [...]Priority{forKeepAlive, Ordinary, forState, forIdler}
	if t.overtaken >= mostOvertaking {
		order[1], order[2] = forState, Ordinary
	}
	for _, p := range order {
		for len(t.waiting[p]) > 0 && t.hasRoom(p) {
			t.count(p, 1)
			close(t.waiting[p][0])
			t.waiting[p] = t.waiting[p][1:]
			if p == forState {
				t.overtaken = 0
			} else if p == Ordinary && len(t.waiting[forState]) > 0 {
				t.overtaken++
			}
		}
	}
}

func (t *turns) hasRoom(p Priority) bool {
	limit := t.limit()
	for level := range p + 1 {
		if t.taken[level] >= limit[level] {
			return false
		}
	}
	return true
}

func (t *turns) count(p Priority, change int) {
	for level := range p + 1 {
		t.taken[level] += change
	}
}
