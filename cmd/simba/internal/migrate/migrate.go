// Package migrate moves a store on from Simba 4.x.
//
// It keeps no record of its own. Each step reads how things stand and does what
// is left, so a run that was killed is finished by the next.
package migrate

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

// Options says what a [Migration] covers, and where it reports.
type Options struct {
	// Pattern is a glob that chooses names, or empty for all.
	Pattern string
	// DryRun makes apply and cleanup change nothing.
	DryRun bool
	// Abandon accepts the loss of the tokens that are [Impossible] to carry.
	Abandon bool
	// StepTimeout limits each step on a store.
	StepTimeout time.Duration
	// List, if set, is given each record once, a page at a time.
	List func([]*Record) error
	// Progress, if set, is told after each page how many records a pass has seen.
	Progress func(doing string, records int)
}

// Migration is the 4.x data of one store, and the store that 5.x uses.
type Migration struct {
	Options
	from, to *storeconn.Store
	source   source
	target   target
}

// New does not call the stores, which may be the same.
func New(from, to *storeconn.Store, opts Options) (*Migration, error) {
	if _, err := path.Match(opts.Pattern, ""); err != nil {
		return nil, fmt.Errorf("--name: the pattern %q is malformed: write a literal [ or \\ with a \\ before it", opts.Pattern)
	}
	source, err := newSource(from, to)
	if err != nil {
		return nil, err
	}
	target, err := newTarget(to, from)
	if err != nil {
		return nil, err
	}
	if opts.List == nil {
		opts.List = func([]*Record) error { return nil }
	}
	return &Migration{Options: opts, from: from, to: to, source: source, target: target}, nil
}

// survey only reads.
func (m *Migration) survey(ctx context.Context, visit func([]*Record) error) (s Summary, err error) {
	s = Summary{DryRun: m.DryRun, Notes: append([]string{unseenNodes}, m.source.caveats()...)}
	err = m.call(ctx, m.to, func(ctx context.Context) (err error) {
		s.Collisions, err = m.target.collisions(ctx)
		return err
	})
	if err == nil {
		s.Counts, err = m.walk(ctx, "reading", visit)
	}
	return s, err
}

// Check only reads. It is not OK while a 4.x node is active or something collides.
func (m *Migration) Check(ctx context.Context) (Summary, error) {
	s, err := m.survey(ctx, m.List)
	if err == nil {
		s.OK = s.Counts.Active == 0 && len(s.Collisions) == 0
		s.Next = m.adviseAfterCheck(s)
	}
	return s, err
}

// Apply prepares the target and carries the tokens. It refuses while a 4.x node is
// active, and then lists only the active records.
func (m *Migration) Apply(ctx context.Context) (Summary, error) {
	s, err := m.survey(ctx, func(page []*Record) error {
		return m.List(where(page, func(r *Record) bool { return r.Active }))
	})
	if err != nil {
		return s, err
	}
	if s.Counts.Active > 0 || slices.ContainsFunc(s.Collisions, func(c Collision) bool { return c.Blocks }) {
		s.Next = slices.Concat([]string{nothingChanged}, stopNodes(s.Counts), fixes(s.Collisions), []string{runAgain})
		return s, nil
	}
	s.Collisions = nil
	err = m.call(ctx, m.to, func(ctx context.Context) (err error) {
		s.Steps, s.Rollback, err = m.target.prepare(ctx, m.DryRun)
		return err
	})
	s.Rollback = slices.Concat([]string{stopNewNodes}, s.Rollback, []string{raiseOldTokens, startOldNodes})
	if err != nil {
		return s, err
	}
	s.Counts, err = m.walk(ctx, "carrying tokens", func(page []*Record) error {
		if err := m.carry(ctx, where(page, isPending)); err != nil {
			return err
		}
		return m.List(page)
	})
	if err == nil {
		s.OK, s.Next = m.adviseAfterApply(s.Counts)
	}
	return s, err
}

// carry reads the tokens back, as a 5.x node may have taken a name meanwhile.
func (m *Migration) carry(ctx context.Context, pending []*Record) error {
	if m.DryRun || len(pending) == 0 {
		return nil
	}
	if err := m.call(ctx, m.to, func(ctx context.Context) error { return m.target.raise(ctx, pending) }); err != nil {
		return err
	}
	err := m.judge(ctx, pending)
	for _, r := range pending {
		if r.Carry == Carried {
			r.Carry = Raised
		}
	}
	return err
}

// Cleanup lists the 4.x data and then deletes it. It refuses while a 4.x node is
// active or a token has not been carried.
func (m *Migration) Cleanup(ctx context.Context) (Summary, error) {
	s, err := m.survey(ctx, m.List)
	if err != nil {
		return s, err
	}
	if todo := m.todoBeforeCleanup(s.Counts); len(todo) > 0 {
		s.Next = slices.Concat([]string{nothingChanged}, todo, []string{runAgain})
		return s, nil
	}
	kept := 0
	if !m.DryRun {
		_, err = m.walk(ctx, "deleting", func(page []*Record) error {
			page = where(page, func(r *Record) bool { return r.Kind != Other })
			deleted, err := m.remove(ctx, where(page, m.mayDelete))
			s.Counts.Deleted, kept = s.Counts.Deleted+deleted, kept+len(page)-deleted
			return err
		})
	}
	if err != nil {
		return s, err
	}
	if kept > 0 {
		s.Next = []string{fmt.Sprintf("Records that changed meanwhile were kept (%d): a 4.x node may be running. Run `simba migrate check`.", kept)}
		return s, nil
	}
	// Names outside the pattern may still be in use, though they have no record now.
	if m.Pattern == "" {
		err = m.call(ctx, m.from, func(ctx context.Context) (err error) {
			s.Steps, err = m.source.removeContainers(ctx, m.DryRun)
			return err
		})
		s.Collisions = nil
	}
	if s.OK = err == nil; s.OK && m.DryRun {
		s.Next = []string{"Nothing was deleted. Give --yes, without --dry-run, once you will not roll back."}
	}
	return s, err
}

func (m *Migration) mayDelete(r *Record) bool {
	return !r.Active && (r.Carry == NoToken || r.Carry == Carried || r.Carry == Impossible && m.Abandon)
}

func (m *Migration) remove(ctx context.Context, records []*Record) (deleted int, err error) {
	if len(records) == 0 {
		return 0, nil
	}
	err = m.call(ctx, m.from, func(ctx context.Context) (err error) {
		deleted, err = m.source.remove(ctx, records)
		return err
	})
	return deleted, err
}
