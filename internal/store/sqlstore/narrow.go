package sqlstore

import (
	"context"
	"errors"
)

// UseOneConnection makes the store run one statement at a time until its first grant.
// It is for a process that waits for one lock, of which a host may have dozens. Until
// then a keep-alive that is held up loses nothing.
func (s *Store) UseOneConnection() { s.db.narrow.Store(true) }

// UsesOneConnection says whether [Store.UseOneConnection] is in force.
func (s *Session) UsesOneConnection() bool { return s.db.narrow.Load() }

func (db *DB) widen() {
	db.narrow.Store(false)
	db.turns.limitRose()
}

// ErrWidened says that [Store.UseOneConnection] is over.
var ErrWidened = errors.New("the store no longer keeps to one connection")

// WhileIdle lends the one connection's turn to a task, which must return once its
// context has ended.
func (s *Session) WhileIdle(ctx context.Context, task func(unwanted context.Context) error) error {
	return s.db.turns.idle(ctx, func(unwanted context.Context) error {
		if !s.UsesOneConnection() {
			return ErrWidened
		}
		return task(unwanted)
	})
}
