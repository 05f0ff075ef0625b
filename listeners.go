package simba

import (
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const maxQueuedEvents = 4096

// eventHub hands events to listeners without ever waiting for one.
type eventHub struct {
	logger *slog.Logger
	log    *listener
	// logsDebug is false if the records of fast schedules need not even be queued.
	logsDebug bool
	dropped   atomic.Uint64

	mu        sync.Mutex
	listeners []*listener
}

// listener has a goroutine only while it has events.
type listener struct {
	receive func(Event)
	queue   []Event
	stopped bool
	idle    chan struct{} // nil while no goroutine runs, and closed when that ends
}

func newEventHub(logger *slog.Logger, listeners []func(Event)) *eventHub {
	hub := &eventHub{logger: logger, log: &listener{receive: newEventLog(logger).write}}
	hub.logsDebug = logger.Enabled(context.Background(), slog.LevelDebug)
	for _, receive := range listeners {
		hub.subscribe(receive)
	}
	return hub
}

func (h *eventHub) subscribe(receive func(Event)) (stop func()) {
	if receive == nil {
		return func() {}
	}
	l := &listener{receive: receive}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners = append(h.listeners, l)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		l.stopped = true
		h.listeners = slices.DeleteFunc(h.listeners, func(each *listener) bool { return each == l })
	}
}

func (h *eventHub) publish(event Event) {
	level, logged := logLevel(&event)
	logged = logged && (event.runLevel == nil || level > slog.LevelDebug || h.logsDebug)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !logged && len(h.listeners) == 0 {
		return
	}
	event.Time = time.Now()
	if logged {
		h.enqueue(h.log, &event)
	}
	for _, l := range h.listeners {
		h.enqueue(l, &event)
	}
}

func (h *eventHub) enqueue(l *listener, event *Event) {
	if len(l.queue) == maxQueuedEvents {
		h.dropped.Add(1)
		return
	}
	l.queue = append(l.queue, *event)
	if l.idle == nil {
		l.idle = make(chan struct{})
		go h.deliver(l)
	}
}

func (h *eventHub) deliver(l *listener) {
	finished := false
	// A listener that panics or exits takes only its goroutine with it.
	defer func() {
		if value := recover(); value != nil && l != h.log {
			h.logger.Error("simba: a listener panicked", "panic", value, "stack", string(debug.Stack()))
		}
		if !finished {
			go h.deliver(l)
		}
	}()
	for event, ok := h.next(l); ok; event, ok = h.next(l) {
		l.receive(event)
	}
	finished = true
}

func (h *eventHub) next(l *listener) (event Event, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(l.queue) == 0 || l.stopped {
		close(l.idle)
		l.queue, l.idle = nil, nil
		return Event{}, false
	}
	event, l.queue = l.queue[0], l.queue[1:]
	return event, true
}

// flush gives the listeners a moment to catch up.
func (h *eventHub) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), storeGrace)
	defer cancel()
	var busy []chan struct{}
	h.mu.Lock()
	for _, l := range append([]*listener{h.log}, h.listeners...) {
		if l.idle != nil {
			busy = append(busy, l.idle)
		}
	}
	h.mu.Unlock()
	for _, idle := range busy {
		awaitStore(ctx, idle)
	}
}
