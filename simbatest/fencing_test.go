package simbatest_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/simbatest"
)

// flawed is registers with another way to write.
type flawed struct {
	*registers
	write func(r *registers, key string, next register) bool
}

func (f flawed) Write(_ context.Context, key string, token int64, value string) (bool, error) {
	return f.write(f.registers, key, register{value, token}), nil
}

func (r *registers) update(key string, edit func(held *register) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := r.values[key]
	defer func() { r.values[key] = held }()
	return edit(&held)
}

func acceptIf(ok func(held, next register) bool) func(*registers, string, register) bool {
	return func(r *registers, key string, next register) bool {
		return r.update(key, func(held *register) bool {
			accepted := ok(*held, next)
			if accepted {
				*held = next
			}
			return accepted
		})
	}
}

func checkThenWrite(gap time.Duration) func(*registers, string, register) bool {
	return func(r *registers, key string, next register) bool {
		if r.update(key, func(held *register) bool { return next.token < held.token }) {
			return false
		}
		time.Sleep(gap)
		return r.update(key, func(held *register) bool { *held = next; return true })
	}
}

func TestCheckFencingFindsEachFlaw(t *testing.T) {
	decimal := func(r register) string { return strconv.FormatInt(r.token, 10) }
	sound := acceptIf(func(held, next register) bool { return next.token >= held.token })
	for name, tc := range map[string]struct {
		write func(*registers, string, register) bool
		rule  string
	}{
		"no fence":           {acceptIf(func(_, _ register) bool { return true }), "a stale term"},
		"first writer wins":  {acceptIf(func(held, _ register) bool { return held.token == 0 }), "higher tokens"},
		"strictly higher":    {acceptIf(func(held, next register) bool { return next.token > held.token }), "equal tokens"},
		"counts only change": {acceptIf(func(held, next register) bool { return next.token >= held.token && next != held }), "equal tokens"},
		"floats":             {acceptIf(func(held, next register) bool { return float64(next.token) >= float64(held.token) }), "64-bit"},
		"text":               {acceptIf(func(held, next register) bool { return decimal(next) >= decimal(held) }), "64-bit"},
		"one fence for all": {func(r *registers, key string, next register) bool {
			return sound(r, "all", next) && sound(r, key, next)
		}, "keys are independent"},
		"refuses but writes": {func(r *registers, key string, next register) bool {
			r.update(key, func(held *register) bool { held.value = next.value; return true })
			return sound(r, key, next)
		}, "lower tokens"},
		"check then write":         {checkThenWrite(100 * time.Microsecond), "atomic"},
		"check then write, no gap": {checkThenWrite(0), "atomic"},
		"value after token": {func(r *registers, key string, next register) bool {
			if !r.update(key, func(held *register) bool { held.token = max(held.token, next.token); return held.token == next.token }) {
				return false
			}
			time.Sleep(100 * time.Microsecond)
			return r.update(key, func(held *register) bool { held.value = next.value; return true })
		}, "atomic"},
	} {
		t.Run(name, func(t *testing.T) {
			race := 10 * time.Millisecond
			if tc.rule == "atomic" {
				race = time.Minute // It ends at the first finding.
			}
			err := simbatest.CheckFencing(t.Context(), flawed{&registers{values: map[string]register{}}, tc.write}, nil, simbatest.WithRaceDuration(race))
			if err == nil || !strings.Contains(err.Error(), tc.rule) {
				t.Errorf("got %v, want an error about %q", err, tc.rule)
			}
		})
	}
}

func TestTheRaceLastsAsLongAsAskedHoweverFastTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sound := acceptIf(func(held, next register) bool { return next.token >= held.token })
		fast := func(r *registers, key string, next register) bool {
			if next.token%1000 < 8 { // Time passes once all eight writers sleep.
				time.Sleep(time.Millisecond)
			}
			return sound(r, key, next)
		}
		start := time.Now()
		err := simbatest.CheckFencing(t.Context(), flawed{&registers{values: map[string]register{}}, fast}, simbatest.WithRaceDuration(300*time.Millisecond))
		if took := time.Since(start); err != nil || took < 300*time.Millisecond {
			t.Errorf("the check ended after %v with %v", took, err)
		}
	})
}

type unreadable struct{ *registers }

func (unreadable) Read(context.Context, string) (string, int64, error) {
	return "", 0, errors.ErrUnsupported
}

func TestCheckFencingReportsErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &registers{values: map[string]register{}}
		wantIs(t, "a failing store", simbatest.CheckFencing(t.Context(), unreadable{store}), errors.ErrUnsupported)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		wantIs(t, "an ended context", simbatest.CheckFencing(ended, store), context.Canceled)
		want(t, "no store is an error", simbatest.CheckFencing(t.Context(), nil) != nil, true)
	})
}
