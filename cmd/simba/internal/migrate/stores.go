package migrate

import (
	"context"
	"errors"
	"fmt"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/names"
)

// pageSize bounds the records in memory, and those that one call changes.
const pageSize = 500

var (
	errNo4x    = errors.New("4.x ran on MySQL, Redis or ZooKeeper only")
	errNoCarry = errors.New("tokens can be carried into PostgreSQL, MySQL, SQLite, Redis or ZooKeeper only")
)

// A pager returns the next records at each call, perhaps none, until it says that
// there are no more. Deleting what it has returned does not upset it.
type pager func(ctx context.Context) (records []*Record, more bool, err error)

// source is a store as 4.x used it.
type source interface {
	scan() pager
	// remove deletes those of the records that are still idle and have the same
	// token, and counts them.
	remove(ctx context.Context, records []*Record) (int, error)
	// removeContainers deletes the tables or nodes that held records, if they are empty.
	removeContainers(ctx context.Context, dryRun bool) (steps []string, err error)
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
		return redisStore{from.Redis, lastTokens{from.Backend}}, nil
	case from.ZooKeeper != nil:
		return newZooKeeperSource(from.ZooKeeper, to.ZooKeeper), nil
	case from.SQL != nil && from.SQL.Dialect() == mysqlDialect:
		return mysqlSource{*from.SQL}, nil
	}
	return nil, fmt.Errorf("%s: %w; give the store that it used as --from", from.URL, errNo4x)
}

func newTarget(to, from *storeconn.Store) (target, error) {
	switch {
	case to.Redis != nil:
		return redisStore{to.Redis, lastTokens{to.Backend}}, nil
	case to.ZooKeeper != nil:
		return zooKeeperTarget{to.ZooKeeper, from.ZooKeeper}, nil
	case to.SQL != nil:
		return sqlTarget{*to.SQL, lastTokens{to.Backend}}, nil
	}
	return nil, fmt.Errorf("%s: %w", to.URL, errNoCarry)
}

// lastTokens judges for the targets that store each name's last token: SQL and Redis.
//
// It does not count on the next token coming from the clock, since a JVM node only
// adds one to what is stored.
type lastTokens struct{ store backend.Backend }

func (l lastTokens) judge(ctx context.Context, records []*Record) error {
	var leases []string
	for _, r := range records {
		if names.Validate(r.Name) == nil {
			leases = append(leases, names.Stored(r.Name))
		}
	}
	found, err := l.store.Holders(ctx, backend.HoldersRequest{Names: leases, LastTokens: true})
	if err != nil {
		return err
	}
	for _, r := range records {
		if names.Validate(r.Name) != nil {
			r.cannotCarry("not a valid name for Go nodes either")
			continue
		}
		lease := names.Stored(r.Name)
		switch _, held := found.Holders[lease]; {
		case found.Damaged[lease] != nil:
			r.cannotCarry(found.Damaged[lease].Error())
		case found.LastTokens[lease] >= r.Token:
			r.Carry = Carried
		case held:
			r.Carry = Held
		default:
			r.Carry = Pending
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
