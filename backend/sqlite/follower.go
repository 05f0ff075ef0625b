package sqlite

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

var (
	errNoFile = errors.New("the file does not exist")
	// errChanging counts as a conflict, so the statement is repeated on the new file.
	errChanging = errors.New("the file is being replaced")
)

// follower runs each statement on the file that has the store's path by then.
type follower struct {
	// open pins the present file. The previous one, if any, was replaced.
	open    func(ctx context.Context, previous *pinned) (*pinned, error)
	current atomic.Pointer[pinned]
	opening chan struct{}
}

func newFollower(open func(context.Context, *pinned) (*pinned, error)) *follower {
	return &follower{open: open, opening: make(chan struct{}, 1)}
}

func (f *follower) present(ctx context.Context) (*pinned, error) {
	if p := f.current.Load(); p != nil && !p.replaced.Load() {
		return p, nil
	}
	select {
	case f.opening <- struct{}{}:
		defer func() { <-f.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	previous := f.current.Load()
	if previous != nil {
		if err := previous.verify(); !errors.Is(err, errReplaced) {
			return previous, err
		}
	}
	p, err := f.open(ctx, previous)
	if err == nil {
		f.current.Store(p)
	}
	return p, err
}

func (f *follower) Run(ctx context.Context, st sqlstore.Statement) (written sqlstore.Written, _ error) {
	p, err := f.present(ctx)
	if err == nil {
		written, err = p.Run(ctx, st)
	}
	return written, repeatIfReplaced(err)
}

func (f *follower) Create(ctx context.Context, statements []string) error {
	p, err := f.present(ctx)
	if err != nil {
		return err
	}
	return repeatIfReplaced(p.Create(ctx, statements))
}

func (*follower) Classify(err error) sqlstore.Fault {
	switch {
	case errors.Is(err, errNoFile):
		return sqlstore.MissingTable
	case errors.Is(err, errChanging):
		return sqlstore.Conflict
	default:
		return pool{}.Classify(err)
	}
}

func repeatIfReplaced(err error) error {
	if errors.Is(err, errReplaced) {
		return errChanging
	}
	return err
}
