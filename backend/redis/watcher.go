package redis

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/store/layout"
)

const (
	minRedial = 20 * time.Millisecond
	maxRedial = 5 * time.Second

	// Unsubscribing from this channel serves as a ping: the server answers, and nothing changes.
	probeChannel = "simba:probe"
)

var errSilent = errors.New("the server stopped answering")

// watcher turns published releases and turns into hints. It connects at the first Watch, or
// when a ticket first has to wait.
type watcher struct {
	client   Scripting
	notify   func(backend.Hint)
	logger   *slog.Logger
	patience time.Duration // how long silence goes unprobed, and a probe unanswered
	wake     chan struct{}

	// turns is the session's own channel, and hearsTurns says that it is subscribed.
	turns      string
	hearsTurns atomic.Bool

	mu      sync.Mutex
	wanted  map[string]bool // by channel
	changed map[string]bool // channels whose subscription may differ from wanted
	stopped bool
	cancel  context.CancelFunc
	done    chan struct{}
}

func newWatcher(client Scripting, turns string, req backend.OpenRequest) *watcher {
	return &watcher{
		client:   client,
		turns:    turns,
		notify:   req.Notify,
		logger:   req.Logger,
		patience: max(req.LeaseDuration/3, time.Second),
		wake:     make(chan struct{}, 1),
		wanted:   map[string]bool{},
		changed:  map[string]bool{},
	}
}

// Watch ignores groups: the format publishes nothing about them.
func (w *watcher) Watch(req backend.WatchRequest) { w.want(channelsOf(req), true) }

func (w *watcher) Unwatch(req backend.WatchRequest) { w.want(channelsOf(req), false) }

func channelsOf(req backend.WatchRequest) []string {
	channels := leaseKeys.keys(req.Names)
	if req.Controls {
		channels = append(channels, layout.RedisControls)
	}
	return channels
}

// listenForTurns subscribes to the session's own channel, for as long as the session lasts.
func (w *watcher) listenForTurns() {
	if !w.hearsTurns.Load() {
		w.want([]string{w.turns}, true)
	}
}

func (w *watcher) want(channels []string, wanted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || w.notify == nil {
		return
	}
	for _, channel := range channels {
		if w.wanted[channel] == wanted {
			continue
		}
		toggle(w.wanted, channel)
		toggle(w.changed, channel)
	}
	if len(w.changed) == 0 {
		return
	}
	if w.done == nil {
		var ctx context.Context
		ctx, w.cancel = context.WithCancel(context.Background())
		w.done = make(chan struct{})
		go w.run(ctx)
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func toggle(set map[string]bool, channel string) {
	if set[channel] {
		delete(set, channel)
	} else {
		set[channel] = true
	}
}

// listeningTo picks out the channels whose subscribers may include this session.
func (w *watcher) listeningTo(channels []string) (own map[string]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, channel := range channels {
		if w.wanted[channel] || w.changed[channel] {
			if own == nil {
				own = map[string]bool{}
			}
			own[channel] = true
		}
	}
	return own
}

func (w *watcher) stopWatching() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.cancel != nil {
		w.cancel()
	}
}

// awaitWatcher follows stopWatching.
func (w *watcher) awaitWatcher(ctx context.Context) {
	if w.done != nil {
		select {
		case <-w.done:
		case <-ctx.Done():
		}
	}
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.done)
	var refusal sync.Once
	for delay := minRedial; ctx.Err() == nil; delay = min(2*delay, maxRedial) {
		worked, err := w.listen(ctx)
		w.hearsTurns.Store(false)
		if worked {
			delay = minRedial
			w.hint(ctx, backend.Hint{Kind: backend.HintsOff})
		}
		if strings.Contains(err.Error(), "NOPERM") {
			refusal.Do(func() {
				w.logger.Warn("this Redis user may not subscribe, so waiters poll; allow it the channels &simba:*", "error", err)
			})
		}
		w.startAfresh()
		_ = clock.Pause(ctx, delay)
	}
}

func (w *watcher) hint(ctx context.Context, hint backend.Hint) {
	if ctx.Err() == nil {
		w.notify(hint)
	}
}

func (w *watcher) relay(ctx context.Context, message Message) {
	name, isLease := leaseKeys.name(message.Channel)
	switch subscribed := message.Kind == "subscribe"; {
	case message.Kind != "message" && !subscribed:
	case isLease: // A release may have slipped in before the subscription took effect.
		w.hint(ctx, backend.Hint{Kind: backend.HintLease, Name: name})
	case message.Channel == layout.RedisControls:
		w.hint(ctx, backend.Hint{Kind: backend.HintControls})
	case message.Channel != w.turns:
	case subscribed:
		w.hearsTurns.Store(true)
	case message.Payload == "":
		w.hint(ctx, backend.Hint{Kind: backend.HintsOn})
	default:
		w.relayTurns(ctx, message.Payload)
	}
}

// relayTurns reads the "KEY ID..." of wake.lua.
func (w *watcher) relayTurns(ctx context.Context, payload string) {
	key, ids, _ := strings.Cut(payload, "} ")
	name, isLease := leaseKeys.name(key + "}")
	for word := range strings.FieldsSeq(ids) {
		if id, err := parseToken(word); err == nil && isLease {
			w.hint(ctx, backend.Hint{Kind: backend.HintTicket, Name: name, Ticket: id})
		}
	}
}

// startAfresh notes that nothing is subscribed.
func (w *watcher) startAfresh() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.changed)
	for channel := range w.wanted {
		w.changed[channel] = true
	}
}

// listen serves one connection until it fails, and says whether it sent HintsOn.
func (w *watcher) listen(ctx context.Context) (worked bool, err error) {
	sub, err := w.client.Subscribe(ctx)
	if err != nil {
		return false, err
	}
	conn, fail := context.WithCancelCause(ctx)
	var heard atomic.Bool
	var receiving sync.WaitGroup
	receiving.Go(func() {
		for {
			message, err := sub.Receive(conn)
			if err != nil {
				fail(err)
				return
			}
			heard.Store(true)
			if !worked {
				worked = true
				w.hint(ctx, backend.Hint{Kind: backend.HintsOn})
			}
			w.relay(ctx, message)
		}
	})
	fail(w.steer(conn, sub, &heard))
	_ = sub.Close()
	receiving.Wait()
	return worked, context.Cause(conn)
}

// steer keeps the subscriptions as wanted, and probes a quiet connection.
func (w *watcher) steer(ctx context.Context, sub Subscription, heard *atomic.Bool) error {
	ticker := time.NewTicker(w.patience)
	defer ticker.Stop()
	for probe, probed := false, false; ; {
		if err := w.sendChanges(ctx, sub, probe); err != nil {
			return err
		}
		probe = false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.wake:
		case <-ticker.C:
			probe = !heard.Swap(false)
			if probe && probed {
				return errSilent
			}
			probed = probe
		}
	}
}

func (w *watcher) sendChanges(ctx context.Context, sub Subscription, probe bool) error {
	var join, leave []string
	if probe {
		leave = append(leave, probeChannel)
	}
	w.mu.Lock()
	for channel := range w.changed {
		if w.wanted[channel] {
			join = append(join, channel)
		} else {
			leave = append(leave, channel)
		}
	}
	w.changed = map[string]bool{}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, 2*w.patience)
	defer cancel()
	if len(join) > 0 {
		if err := sub.Subscribe(ctx, join); err != nil {
			return err
		}
	}
	if len(leave) > 0 {
		return sub.Unsubscribe(ctx, leave)
	}
	return nil
}
