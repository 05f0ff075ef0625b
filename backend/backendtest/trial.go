package backendtest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

var (
	errNotOffered = errors.New("optional, and not offered")
	errTooSlow    = errors.New("too slow")
)

const (
	// longLease is for the sessions that are not meant to expire.
	longLease = time.Minute
	// patience limits a trial, beyond the leases that it waits for.
	patience = 50 * time.Second

	maxNameLength = 128
)

// trial is one run of a check. Its first verdict ends it, from any of its goroutines.
type trial struct {
	settings
	store  backend.Backend
	prefix string
	ctx    context.Context
	end    context.CancelCauseFunc

	mu     sync.Mutex
	opened []backend.Session
	tidy   []func()
}

func runTrial(parent context.Context, store backend.Backend, cfg settings, body func(*trial)) error {
	verdict, end := context.WithCancelCause(parent)
	defer end(nil)
	ctx, cancel := context.WithTimeout(verdict, patience+4*cfg.lease+cfg.slack)
	defer cancel()
	t := &trial{settings: cfg, store: store, prefix: "bt-" + backend.NewSessionID()[:12] + "-", ctx: ctx, end: end}
	defer t.closeSessions()

	var running sync.WaitGroup
	running.Go(func() { body(t) })
	running.Wait()
	for _, tidy := range t.tidy {
		running.Go(tidy)
	}
	running.Wait()
	return context.Cause(verdict)
}

// atEnd runs tidy after the check, while its sessions are open.
func (t *trial) atEnd(tidy func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tidy = append(t.tidy, tidy)
}

func (t *trial) closeSessions() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), t.lease)
	defer cancel()
	var closing sync.WaitGroup
	for _, s := range t.opened {
		closing.Go(func() { _ = s.Close(ctx) }) // Close has checks of its own.
	}
	closing.Wait()
}

func (t *trial) failf(format string, args ...any) {
	t.end(fmt.Errorf(format, args...))
	runtime.Goexit()
}

// tooSlowf ends a trial with a fault that a stalled machine would explain.
func (t *trial) tooSlowf(format string, args ...any) {
	t.failf("%w: %s", errTooSlow, fmt.Sprintf(format, args...))
}

func (t *trial) must(call string, err error) {
	if err != nil {
		t.failf("%s: %w", call, err)
	}
}

// same takes an empty map or slice and a nil one for the same.
func same[T any](t *trial, what string, got, want T) {
	empty := func(v reflect.Value) bool {
		return (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
	}
	if !reflect.DeepEqual(got, want) && (!empty(reflect.ValueOf(got)) || !empty(reflect.ValueOf(want))) {
		t.failf("%s:\n got %.1000s\nwant %.1000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// offered skips the check unless candidate has an optional interface. The candidate is
// the backend, or a field of [backend.OpenResult.Offered], which may be nil.
func offered[Optional any](t *trial, candidate any) Optional {
	optional, ok := candidate.(Optional)
	if !ok {
		t.failf("%w: %v", errNotOffered, reflect.TypeFor[Optional]())
	}
	return optional
}

// together runs the functions at once, and waits for them.
func (t *trial) together(parts ...func()) {
	t.inParallel(len(parts), func(i int) { parts[i]() })
}

func (t *trial) inParallel(n int, part func(i int)) {
	start := make(chan struct{})
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() {
			<-start
			part(i)
		})
	}
	close(start)
	running.Wait()
	t.must("the check took too long", t.ctx.Err()) // An earlier verdict stands.
}

// pause sleeps, unless the trial ends while it waits for what is named.
func (t *trial) pause(d time.Duration, awaited string) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.failf("gave up waiting for %s", awaited)
	}
}

func (t *trial) sleepUntil(when time.Time) { t.pause(time.Until(when), "time to pass") }

func (t *trial) pollInterval() time.Duration { return t.lease / 40 }

// tolerance covers a store's rounding and the drift of its clock.
func (t *trial) tolerance() time.Duration { return t.lease/100 + 2*time.Millisecond }

// within reports whether an instant came before a promised one for sure.
func (t *trial) within(instant, promise time.Time) bool { return promise.Sub(instant) > t.tolerance() }

func (t *trial) name(suffix string) string { return t.prefix + suffix }

func (t *trial) names(stem string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = t.name(stem + strconv.Itoa(i))
	}
	return names
}

func (t *trial) longestName(suffix string) string {
	return t.name(strings.Repeat("x", maxNameLength-len(t.prefix)-len(suffix)) + suffix)
}
