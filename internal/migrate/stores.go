package migrate

import (
	"context"
	"errors"

	"github.com/simba-go/simba/internal/storeconn"
)

// pageSize bounds the records in memory, and those that one call changes.
const pageSize = 500

// ErrNo4x is the error for a kind of store on which 4.x never ran.
var ErrNo4x = errors.New("4.x ran on MySQL, Redis or ZooKeeper only")

// A pager returns the next records at each call, perhaps none, until it says that
// there are no more. Deleting what it has returned does not upset it.
type pager func(ctx context.Context) (records []*Record, more bool, err error)

// source is a store as 4.x used it.
type source interface {
	scan() pager
	// remove deletes those of the records that are still idle and have the same
	// token, and counts them.
	remove(ctx context.Context, records []*Record) (int, error)
	// removeHolders deletes the tables or nodes that held records, if they are empty.
	removeHolders(ctx context.Context, dryRun bool) (steps []string, err error)
	// caveats says what cannot be seen in this kind of store.
	caveats() []string
}

// target is a store as 5.x uses it.
type target interface {
	collisions(ctx context.Context) ([]Collision, error)
	// prepare resolves the collisions that do not block, and creates what is missing.
	// It also says how to undo what it, or an earlier run, did.
	prepare(ctx context.Context, dryRun bool) (steps, rollback []string, err error)
	// judge sets Carry for records that have a token.
	judge(ctx context.Context, records []*Record) error
	// raise carries the tokens of pending records. It leaves alone a lease that is
	// held by now, and a token that is higher.
	raise(ctx context.Context, records []*Record) error
}

func newSource(from, to *storeconn.Store) (source, error) {
	switch {
	case from.Redis != nil:
		return redisStore{from.Redis, from.Backend}, nil
	case from.ZooKeeper != nil:
		return newZooKeeperSource(from.ZooKeeper, to.ZooKeeper), nil
	case from.SQL.Dialect() == mysqlDialect:
		return mysqlSource{*from.SQL}, nil
	}
	return nil, ErrNo4x
}

func newTarget(to, from *storeconn.Store) target {
	switch {
	case to.Redis != nil:
		return redisStore{to.Redis, to.Backend}
	case to.ZooKeeper != nil:
		return zooKeeperTarget{to.ZooKeeper, from.ZooKeeper}
	}
	return sqlTarget{*to.SQL}
}

// standing is what 5.x has stored for a name. The zero value is a new name.
type standing struct {
	token   int64
	held    bool
	session string
	damage  error
}

// judgeBy serves the targets that keep a counter for each name.
func judgeBy(records []*Record, read func(names []string) (map[string]standing, error)) error {
	var names []string
	for _, r := range records {
		if !r.InvalidName {
			names = append(names, r.Name)
		}
	}
	standings, err := read(names)
	if err != nil {
		return err
	}
	for _, r := range records {
		switch s := standings[r.Name]; {
		case r.InvalidName:
			r.Carry = Impossible
		case s.damage != nil:
			r.cannotCarry(s.damage.Error())
		case s.token >= r.Token:
			r.Carry = Carried
		case s.held:
			r.Carry = Held
		default:
			r.Carry, r.lastSession = Pending, s.session
		}
	}
	return nil
}

// chain runs pagers one after another.
func chain(pagers ...pager) pager {
	return func(ctx context.Context) ([]*Record, bool, error) {
		if len(pagers) == 0 {
			return nil, false, nil
		}
		records, more, err := pagers[0](ctx)
		if !more {
			pagers = pagers[1:]
		}
		return records, len(pagers) > 0, err
	}
}
