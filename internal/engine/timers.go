package engine

import "container/heap"

// timer is embedded in what it belongs to. The zero value is not set.
type timer struct {
	at       Time
	fire     func()
	position int // in the heap, from 1
}

func (t *timer) isSet() bool { return t.position != 0 }

// timers is a heap of the set timers, earliest first.
type timers []*timer

func (h *timers) set(t *timer, at Time, fire func()) {
	h.stop(t)
	t.at, t.fire = at, fire
	heap.Push(h, t)
}

func (h *timers) stop(t *timer) {
	if t.isSet() {
		heap.Remove(h, t.position-1)
	}
}

func (h *timers) next() (Time, bool) {
	if len(*h) == 0 {
		return 0, false
	}
	return (*h)[0].at, true
}

func (h *timers) popDue(now Time) *timer {
	if at, ok := h.next(); !ok || at > now {
		return nil
	}
	return heap.Pop(h).(*timer)
}

func (h *timers) Len() int           { return len(*h) }
func (h *timers) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }

func (h *timers) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	all[i].position, all[j].position = i+1, j+1
}

func (h *timers) Push(x any) {
	t := x.(*timer)
	*h = append(*h, t)
	t.position = len(*h)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.position = nil, 0
	*h = (*h)[:last]
	return t
}
