package simbatest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba"
)

// FencedStore is the resources that a fence guards, such as the rows of a table,
// each under a key. It is called from many goroutines at once.
type FencedStore interface {
	// Write stores value and token, unless the key has accepted a higher token.
	// A refusal is false and no error. It creates a key that is new.
	Write(ctx context.Context, key string, token int64, value string) (accepted bool, err error)
	// Read returns the key's value and the highest token that it has accepted.
	// It is called only for keys that were written.
	Read(ctx context.Context, key string) (value string, token int64, err error)
}

// FencingOption configures [CheckFencing].
type FencingOption func(*fencingSettings)

type fencingSettings struct{ race time.Duration }

// WithRaceDuration sets how long writers race freely. The default is 250 ms. In
// virtual time, the race also ends once 200,000 writes have taken no time.
func WithRaceDuration(d time.Duration) FencingOption {
	return func(s *fencingSettings) { s.race = d }
}

// CheckFencing returns an error for each rule of fencing that a store breaks:
//
//   - higher and equal tokens are accepted, and lower ones change nothing;
//   - tokens compare as 64-bit integers;
//   - keys are independent;
//   - a term is refused once its successor has written;
//   - the check is atomic with the write, under concurrent writers.
//
// The last is a race, so a pass is evidence and no proof. Use a real server, and
// a pool of several connections. Keys are new, begin with "simbatest-", are at
// most 64 bytes long, and are left behind.
func CheckFencing(ctx context.Context, store FencedStore, opts ...FencingOption) error {
	if store == nil {
		return errors.New("simbatest: the fenced store is nil")
	}
	s := fencingSettings{race: 250 * time.Millisecond}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	var broken []error
	for _, rule := range []struct {
		text  string
		check func(*resource)
	}{
		{"higher tokens are accepted", func(r *resource) { r.accepts(1); r.accepts(2); r.accepts(7) }},
		{"equal tokens are accepted", checkEqual},
		{"lower tokens are refused", func(r *resource) { r.accepts(5); r.refuses(4); r.refuses(1); r.accepts(5) }},
		{"tokens compare as 64-bit integers", checkIntegers},
		{"keys are independent", checkIndependent},
		{"a stale term is refused", checkStaleTerm},
		{"the check is atomic with the write", func(r *resource) { r.raceInRounds(); r.raceFreely(s.race) }},
	} {
		if ctx.Err() != nil {
			return errors.Join(append(broken, ctx.Err())...)
		}
		r := newResource(ctx, store)
		if rule.check(r); r.err != nil {
			broken = append(broken, fmt.Errorf("simbatest: the rule that %s is broken: %w", rule.text, r.err))
		}
	}
	return errors.Join(broken...)
}

func checkEqual(r *resource) {
	r.accepts(3)
	r.accepts(3)
	// MySQL does not count a row that an update leaves as it was.
	r.expect(3, r.value, true)
}

// checkIntegers catches a comparison of text, of 32 bits or of floats.
func checkIntegers(r *resource) {
	for _, token := range []int64{10, 1 << 31, 1 << 32, 1<<53 + 1, math.MaxInt64} {
		r.accepts(token)
		r.refuses(token - 1)
	}
}

func checkIndependent(r *resource) {
	other := newResource(r.ctx, r.store)
	r.accepts(100)
	other.accepts(1)
	other.accepts(200)
	r.verify()
	r.accepts(101)
	other.verify()
	r.fail(other.err)
}

func checkStaleTerm(r *resource) {
	store := newStore()
	var tokens [2]int64
	for i := range tokens {
		holder, err := win(store, "fenced", lead, nil)
		if err != nil {
			r.fail(err)
			return
		}
		tokens[i] = holder.term.Token()
		r.accepts(tokens[i])
		r.fail(holder.end(simba.ReasonSessionExpired))
	}
	r.refuses(tokens[0])
}

// resource is one key and what it should hold. After its first error it does nothing.
type resource struct {
	ctx   context.Context
	store FencedStore
	key   string

	writes int
	value  string
	token  int64
	err    error
}

func newResource(ctx context.Context, store FencedStore) *resource {
	return &resource{ctx: ctx, store: store, key: "simbatest-" + strings.ToLower(rand.Text())}
}

func (r *resource) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *resource) accepts(token int64) { r.expect(token, r.newValue(), true) }

func (r *resource) refuses(token int64) { r.expect(token, r.newValue(), false) }

func (r *resource) newValue() string {
	r.writes++
	return "write-" + strconv.Itoa(r.writes)
}

func (r *resource) expect(token int64, value string, want bool) {
	if r.err != nil {
		return
	}
	switch accepted, err := r.store.Write(r.ctx, r.key, token, value); {
	case err != nil:
		r.fail(fmt.Errorf("writing with token %d: %w", token, err))
	case accepted && !want:
		r.fail(fmt.Errorf("token %d was accepted after %d", token, r.token))
	case want && !accepted:
		r.fail(fmt.Errorf("token %d was refused, though the key's highest was %d", token, r.token))
	case accepted:
		r.value, r.token = value, token
	}
	r.verify()
}

func (r *resource) verify() {
	if r.err != nil {
		return
	}
	if value, token, err := r.store.Read(r.ctx, r.key); err != nil {
		r.fail(fmt.Errorf("reading: %w", err))
	} else if value != r.value || token != r.token {
		r.fail(fmt.Errorf("the key holds %q with token %d, not %q with token %d", value, token, r.value, r.token))
	}
}
