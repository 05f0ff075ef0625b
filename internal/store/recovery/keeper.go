package recovery

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

// Source is a backend's way to its store's marker.
type Source interface {
	// Look reads the marker and the server, on the primary. It writes nothing.
	Look(ctx context.Context) (Sight, error)
	// Replace stores next, durably and in one step, if the marker's Written is still
	// that of seen, which is 0 for a missing marker. It reports false if it was not,
	// or if the marker is locked.
	Replace(ctx context.Context, seen Sight, next Marker) (bool, error)
}

// Pass is what a grant must find unchanged in the store, in the step that makes it.
type Pass struct {
	// WaitUntil is the marker's. A missing marker fails the test.
	WaitUntil int64
	// Instance is cheap for the store to test, and changes whenever the server might
	// have. It may change more often than that, as in a durable restart.
	Instance string
	// Recovery is over. It goes into [backend.AcquireResult.Recovery].
	Recovery backend.Recovery
}

// Keeper keeps a store's marker up to date for one backend. It remembers the marker from session to
// session, so it notices a store that was emptied while the client had none. It is
// safe for concurrent use.
type Keeper struct {
	source Source
	wait   Wait

	mu     sync.Mutex
	looks  uint64 // how many have begun
	newest uint64 // which of them latest comes from
	latest atomic.Pointer[Sight]
}

// NewKeeper does not call the store.
func NewKeeper(source Source, wait Wait) *Keeper {
	k := &Keeper{source: source, wait: wait}
	k.latest.Store(new(Sight))
	return k
}

// maxTries bounds how often a write of the marker is tried when another client writes
// first. That client most likely made the same change, so few are needed.
const maxTries = 8

var errContended = errors.New("the store's recovery marker is locked, or keeps changing")

// Check looks at the store, begins a recovery if there is cause for one, and says
// how the latest stands. The loss may be nil.
func (k *Keeper) Check(ctx context.Context, client Client, loss *backend.Loss) (backend.Recovery, error) {
	seen, err := k.settle(ctx, client, loss)
	return k.wait.recovery(seen.Marker, seen.Now, client), err
}

// Admit gives the pass for an acquire, or fails with a [*backend.RecoveringError].
func (k *Keeper) Admit(ctx context.Context, client Client) (Pass, error) {
	seen := *k.latest.Load()
	recovery := k.wait.recovery(seen.Marker, seen.Now, client)
	if seen.Now == 0 || recovery.Remaining > 0 {
		var err error
		if seen, err = k.settle(ctx, client, nil); err != nil {
			return Pass{}, err
		}
		if recovery = k.wait.recovery(seen.Marker, seen.Now, client); recovery.Remaining > 0 {
			return Pass{}, &backend.RecoveringError{Recovery: recovery}
		}
	}
	return Pass{WaitUntil: seen.Marker.WaitUntil, Instance: seen.Instance, Recovery: recovery}, nil
}

// Peek is [Keeper.Check] for a reader: it writes nothing, and tells what a session
// that opened now would find.
func (k *Keeper) Peek(ctx context.Context) (backend.Recovery, error) {
	seen, err := k.source.Look(ctx)
	if err != nil {
		return backend.Recovery{}, err
	}
	return k.wait.recovery(evidence{seen: seen, wait: k.wait}.nextMarker(), seen.Now, Client{}), nil
}

// settle reads the marker, and rewrites it if it is missing, is due for renewal, or does
// not yet record a loss.
func (k *Keeper) settle(ctx context.Context, client Client, loss *backend.Loss) (Sight, error) {
	for try := range maxTries {
		// Take the remembered marker before reading the stored one. Otherwise a concurrent
		// call could remember a newer one, and the store would seem to have gone back.
		k.mu.Lock()
		k.looks++
		look, before := k.looks, *k.latest.Load()
		k.mu.Unlock()

		seen, err := k.source.Look(ctx)
		if err != nil {
			return Sight{}, err
		}
		next := evidence{seen, before, client, k.wait, loss}.nextMarker()
		if next != seen.Marker {
			optional := onlyRenews(seen.Marker, next)
			next.Written = max(next.Created, seen.Marker.Written+1, before.Marker.Written+1)
			switch replaced, err := k.source.Replace(ctx, seen, next); {
			case replaced && err == nil:
				seen.Marker = next
			case optional && (err != nil || next.Lease <= seen.Marker.Lease || try > 0):
				// A keep-alive must not fail for this, and the next one tries again.
			case err != nil:
				return Sight{}, err
			default:
				if try > 1 {
					_ = clock.Pause(ctx, time.Millisecond<<try)
				}
				continue
			}
		}
		k.remember(look, seen)
		return seen, nil
	}
	return Sight{}, errContended
}

func (k *Keeper) remember(look uint64, seen Sight) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if look > k.newest {
		k.newest = look
		k.latest.Store(&seen)
	}
}
