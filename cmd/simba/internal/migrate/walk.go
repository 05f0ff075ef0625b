package migrate

import (
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/names"
)

// walk shows visit the chosen records, a page at a time, with their tokens judged.
// It counts them as visit has left them.
func (m *Migration) walk(ctx context.Context, doing string, visit func([]*Record) error) (counts Counts, err error) {
	next := m.source.scan()
	for more := true; more; {
		var page []*Record
		err = m.call(ctx, m.from, func(ctx context.Context) (err error) {
			page, more, err = next(ctx)
			return err
		})
		if err != nil {
			return counts, err
		}
		page = slices.DeleteFunc(page, func(r *Record) bool { return !matches(m.Pattern, r.Name) })
		for _, r := range page {
			examine(r)
		}
		if err = m.judge(ctx, where(page, isPending)); err == nil {
			err = visit(page)
		}
		for _, r := range page {
			counts.add(r)
		}
		if err != nil {
			return counts, err
		}
		if m.Progress != nil {
			m.Progress(doing, counts.Mutexes+counts.Groups)
		}
	}
	return counts, nil
}

func (m *Migration) judge(ctx context.Context, records []*Record) error {
	if len(records) == 0 {
		return nil
	}
	return m.call(ctx, m.to, func(ctx context.Context) error { return m.target.judge(ctx, records) })
}

// call limits one step, so that a run of any length notices a silent store.
func (m *Migration) call(ctx context.Context, store *storeconn.Store, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, m.StepTimeout)
	defer cancel()
	if err := step(ctx); err != nil {
		return &StoreError{store.URL, err}
	}
	return nil
}

// StoreError is the failure of a call to one of the stores.
type StoreError struct {
	URL string
	Err error
}

func (e *StoreError) Error() string { return e.URL + ": " + e.Err.Error() }

func (e *StoreError) Unwrap() error { return e.Err }

// examine fills in what follows from the 4.x data alone.
func examine(r *Record) {
	r.Carry, r.Owners = NoToken, append([]string{}, r.Owners[:min(len(r.Owners), maxOwners)]...)
	if r.Kind == Other {
		return
	}
	if !names.IsPlain(r.Name) {
		r.InvalidName = true
		r.note("not a valid name for JVM nodes")
	}
	if r.storedToken == "" {
		return
	}
	switch token, err := strconv.ParseInt(r.storedToken, 10, 64); {
	case err != nil || token < 0 || token == math.MaxInt64:
		r.cannotCarry(fmt.Sprintf("its token, %.40q, is not a whole number from 0 to 2^63-2", r.storedToken))
	case token > 0:
		r.Token, r.Carry = token, Pending
	}
}

func isPending(r *Record) bool { return r.Carry == Pending }

func where(records []*Record, wanted func(*Record) bool) []*Record {
	return slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return !wanted(r) })
}

// matches takes a group's partitions with it, or their tokens would be left behind.
func matches(pattern, name string) bool {
	if pattern == "" {
		return true
	}
	// A 4.x name may hold a slash, at which the pattern's '*' would stop.
	pattern, name = strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00")
	whole, _ := path.Match(pattern, name)
	group, _, _ := names.CutPartition(name)
	byGroup, _ := path.Match(pattern, group)
	return whole || byGroup
}
