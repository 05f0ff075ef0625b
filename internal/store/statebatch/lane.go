package statebatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	// patience is how long a call has the lane to itself. After that the next may leave
	// beside it, so that one dead connection or locked row does not hold up all names.
	patience = 500 * time.Millisecond
	// maxBatches keeps a store that is slow from getting ever more of them at once.
	maxBatches = 2
)

// lane carries one kind of call. A lone request leaves at once, and those that arrive
// meanwhile travel together in the next call.
type lane[Request, Result any] struct {
	ctx     context.Context
	timeout time.Duration
	one     func(context.Context, Request) (Result, error)
	// many gives the results by name, and may leave any out.
	many func(context.Context, []Request) (map[string]Result, error)

	mu    sync.Mutex
	queue []*waiter[Request, Result]
	// taken says that a call is in flight that is younger than patience.
	taken   bool
	batches int // the calls in flight that have more than one request
}

// place is what a request concerns, and what it weighs.
type place struct {
	name, slot string
	bytes      int
}

type waiter[Request, Result any] struct {
	place
	ctx     context.Context
	request Request
	answer  chan answer[Result]
}

type answer[Result any] struct {
	result Result
	err    error
	// leftOut says that the request must be made alone.
	leftOut bool
}

func (l *lane[Request, Result]) do(ctx context.Context, at place, request Request) (none Result, _ error) {
	w := &waiter[Request, Result]{place: at, ctx: ctx, request: request, answer: make(chan answer[Result], 1)}
	l.change(func() { l.queue = append(l.queue, w) })
	select {
	case a := <-w.answer:
		if a.leftOut {
			return l.one(ctx, request)
		}
		return a.result, a.err
	case <-ctx.Done():
		l.change(l.dropAbandoned)
		return none, ctx.Err()
	}
}

// dropAbandoned looks only at the front, where the oldest requests are. takeBatch drops the rest.
func (l *lane[Request, Result]) dropAbandoned() {
	for len(l.queue) > 0 && l.queue[0].ctx.Err() != nil {
		l.queue[0], l.queue = nil, l.queue[1:]
	}
}

// change edits the lane, and then sends the next call if one may leave.
func (l *lane[Request, Result]) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if edit(); l.taken || l.batches == maxBatches {
		return
	}
	if batch := l.takeBatch(); len(batch) > 0 {
		if l.taken = true; len(batch) > 1 {
			l.batches++
		}
		go l.carry(batch)
	}
}

// takeBatch takes the oldest request, and those that can travel with it.
func (l *lane[Request, Result]) takeBatch() (batch []*waiter[Request, Result]) {
	named, bytes := map[string]bool{}, 0
	var passedOver []*waiter[Request, Result]
	for len(l.queue) > 0 && len(batch) < backend.MaxStateBatchNames && bytes+backend.MaxStateBytes <= backend.MaxStateBatchBytes {
		w := l.queue[0]
		switch l.queue[0], l.queue = nil, l.queue[1:]; {
		case w.ctx.Err() != nil:
		case len(batch) > 0 && (w.slot != batch[0].slot || named[w.name]):
			passedOver = append(passedOver, w)
		default:
			batch, named[w.name], bytes = append(batch, w), true, bytes+w.bytes
		}
	}
	l.queue = slices.Insert(l.queue, 0, passedOver...)
	return batch
}

// carry frees the lane in time even if the driver overruns its context.
func (l *lane[Request, Result]) carry(batch []*waiter[Request, Result]) {
	parent, timeout := l.ctx, l.timeout
	if len(batch) == 1 {
		parent = batch[0].ctx
	}
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	answered := make(chan []answer[Result], 1)
	go func() { answered <- l.send(ctx, batch) }()

	aged := sync.OnceFunc(func() { l.change(func() { l.taken = false }) })
	timer := time.AfterFunc(patience, aged)
	var answers []answer[Result]
	select {
	case answers = <-answered:
	case <-ctx.Done():
		answers = slices.Repeat([]answer[Result]{{err: ctx.Err()}}, len(batch))
	}
	timer.Stop()
	for i, w := range batch {
		w.answer <- answers[i]
	}
	if len(batch) > 1 {
		l.change(func() { l.batches-- })
	}
	aged()
}

func (l *lane[Request, Result]) send(ctx context.Context, batch []*waiter[Request, Result]) []answer[Result] {
	answers := make([]answer[Result], len(batch))
	if len(batch) == 1 {
		answers[0].result, answers[0].err = l.one(ctx, batch[0].request)
		return answers
	}
	requests := make([]Request, len(batch))
	for i, w := range batch {
		requests[i] = w.request
	}
	results, err := l.many(ctx, requests)
	for i, w := range batch {
		result, found := results[w.name]
		answers[i] = answer[Result]{result: result, err: err, leftOut: err == nil && !found}
	}
	return answers
}
