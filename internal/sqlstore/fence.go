package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// ErrFenced is matched by the error of a fence whose term is over.
var ErrFenced = errors.New("the term no longer owns the lease")

// ErrNoTransaction is the error of a fence that was given nil.
var ErrNoTransaction = errors.New("a fence needs a transaction and a term")

// Term is what a fence needs of a term.
type Term interface {
	Name() string
	Token() int64
	EnsureValid(atLeast time.Duration) error
}

// Fence checks a term around lock, which selects and share-locks the lease's row
// if it is held with that token.
//
// The term vouches for its session. Reading the session's row would lock it under
// MySQL's SERIALIZABLE, and show an old expiry under REPEATABLE READ.
func Fence(term Term, lock func(name string, token int64) Row) error {
	if term == nil {
		return ErrNoTransaction
	}
	name, token := term.Name(), term.Token()
	// An ended term takes no lock, which could only delay its successor.
	ended := term.EnsureValid(0)
	if ended == nil {
		switch err := lock(name, token).Scan(new(int64)); {
		case errors.Is(err, sql.ErrNoRows):
			return fmt.Errorf("fence %q with token %d: %w", name, token, ErrFenced)
		case err != nil:
			return fmt.Errorf("fence %q with token %d: %w", name, token, err)
		}
		ended = term.EnsureValid(0)
	}
	if ended != nil {
		return fmt.Errorf("fence %q with token %d: %w: %w", name, token, ErrFenced, ended)
	}
	return nil
}
