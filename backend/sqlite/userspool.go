package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// usersPool is the sqlstore.Driver for a database of the user's.
type usersPool struct {
	*follower
	db *sql.DB
}

func newUsersPool(db *sql.DB) *usersPool {
	u := &usersPool{db: db}
	u.follower = newFollower(u.open)
	return u
}

func (u *usersPool) Capacity() int { return pool{u.db}.Capacity() }

func (u *usersPool) Reserve() (release func()) { return sqlstore.KeepBack(u.db) }

// Pin implements sqlstore.Pinner. The journal's files are not watched, since they come
// and go with the pool's connections.
func (u *usersPool) Pin(ctx context.Context) (sqlstore.Driver, error) {
	p, err := u.present(ctx)
	if err != nil || p.path == "" {
		return p, err
	}
	_, err = p.labelJournal()
	return p, cmp.Or(repeatIfReplaced(p.verify()), err)
}

func (u *usersPool) open(ctx context.Context, previous *pinned) (p *pinned, err error) {
	if previous == nil {
		if p, err = u.pinAsItIs(ctx); err != nil || p.path == "" || p.id != (fileID{}) {
			return p, err
		}
		previous = p // It was deleted before the store's first call.
	}
	if _, err := removeOrphanedJournal(previous.path); err != nil {
		return nil, explain(previous.path, err)
	}
	if err := u.drain(ctx); err != nil {
		return nil, explain(previous.path, err)
	}
	if p, err = u.pinAsItIs(ctx); err != nil {
		return nil, err
	}
	if p.followsDeletion = true; p.id == (fileID{}) {
		return nil, explain(p.path, errNoFile)
	}
	return p, nil
}

func (u *usersPool) pinAsItIs(ctx context.Context) (*pinned, error) {
	p := &pinned{pool: pool{u.db}, leave: func() {}}
	_, err := p.pool.Run(ctx, sqlstore.Statement{SQL: "PRAGMA database_list", Row: func(row sqlstore.Row) error {
		var schema, path string
		err := row.Scan(new(int64), &schema, &path)
		if schema == "main" {
			p.path = path
		}
		return err
	}})
	if err != nil || p.path == "" {
		return p, err
	}
	if p.id, err = identifyFile(p.path); err == nil && p.id != (fileID{}) {
		err = refuseNetwork(p.path)
	}
	return p, explain(p.path, err)
}

// drain closes the pool's idle connections. A connection does not say which file it
// has open, so the new one is reached for sure only once the pool has been empty.
func (u *usersPool) drain(ctx context.Context) error {
	sqlstore.GiveBackKept(u.db)
	for range u.db.Stats().Idle {
		conn, err := u.db.Conn(ctx)
		if err != nil {
			return err
		}
		sqlstore.Discard(conn)
	}
	if u.db.Stats().OpenConnections > 0 {
		return errors.New("it was deleted or replaced, and connections that may have the old file open are still in use")
	}
	return nil
}
