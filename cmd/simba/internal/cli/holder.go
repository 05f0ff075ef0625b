package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/internal/clock"
)

func describeHolder(name string, h simba.Holder, now time.Time) string {
	text := fmt.Sprintf("%q is held by", name)
	if pid, known := h.Metadata["pid"]; known {
		text += " pid " + printable.Cell(pid)
	} else {
		text += " a node"
	}
	if host, known := h.Metadata["host"]; known {
		text += " on " + printable.Cell(host)
	}
	if !h.Since.IsZero() {
		since := h.Since.In(now.Location())
		text += fmt.Sprintf(" since %s, for %v", since.Format(time.RFC3339), max(now.Sub(since), 0).Round(time.Second))
	}
	return text + fmt.Sprintf(" (session %s, token %d)", printable.Cell(h.Session), h.Token)
}

// explainHeld asks the store for the holder's metadata, which the error may lack.
func (n *node) explainHeld(held *simba.HeldError) string {
	ctx, cancel := context.WithTimeout(n.ctx, n.connectTimeout)
	defer cancel()
	if who, ok := n.whoHolds(ctx, held.Name); ok {
		return who
	}
	if held.Holder.Session == "" {
		return plainly(held)
	}
	return describeHolder(held.Name, held.Holder, time.Now())
}

// whoHolds reports false unless others hold the name.
func (n *node) whoHolds(ctx context.Context, name string) (string, bool) {
	holders, waiters, err := n.client.Lock(name).Holders(ctx)
	if err != nil || len(holders) == 0 || slices.ContainsFunc(holders, func(h simba.Holder) bool { return h.Self }) {
		return "", false
	}
	who := describeHolder(name, holders[0], time.Now())
	if holders[0].Shared {
		who += fmt.Sprintf("; shared holders: %d", len(holders))
	}
	if own := slices.IndexFunc(waiters, func(w simba.Waiter) bool { return w.Self }); own >= 0 {
		waiters = waiters[:own]
	}
	if len(waiters) > 0 {
		who += fmt.Sprintf("; waiters ahead: %d", len(waiters))
	}
	return who, true
}

// onceHeld looks after the delay, and then each second, until it can tell of another
// holder of the name. It tells nothing after end has returned.
func (n *node) onceHeld(name string, delay time.Duration, tell func(who string)) (end func()) {
	ctx, cancel := context.WithCancel(n.ctx)
	var telling sync.Mutex
	go func() {
		for ; clock.Pause(ctx, delay) == nil; delay = time.Second {
			if who, ok := n.whoHolds(ctx, name); ok {
				telling.Lock()
				defer telling.Unlock()
				if ctx.Err() == nil {
					tell(who)
				}
				return
			}
		}
	}()
	return func() {
		telling.Lock()
		defer telling.Unlock()
		cancel()
	}
}
