package sqlstore

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/fencing"
)

// ErrFenced is matched by the error of a fence whose term is over.
var ErrFenced error = fenced{}

type fenced struct{}

func (fenced) Error() string { return "the term no longer owns the lease" }
func (fenced) Unwrap() error { return fencing.ErrTermExpired }

// ErrNoTransaction is the error of a fence that was given nil.
var ErrNoTransaction = errors.New("a fence needs a transaction and a term")

// ReadOnlyFence explains the error of a fence in a transaction that may not write.
func ReadOnlyFence(err error) error {
	return fmt.Errorf("a fence locks the lease's row, which a read-only transaction or server forbids; "+
		"a transaction that writes nothing needs no fence: %w", err)
}

// Term is what a fence needs of a term.
type Term interface {
	Name() string
	Token() int64
	EnsureValid(atLeast time.Duration) error
}

// Fence checks a term around lock. That share-locks the lease's row if it is held with
// that token, says whether it is, and marks the transaction for [Dialect.EndFences].
//
// The term vouches for its session. Reading the session's row would lock it under
// MySQL's SERIALIZABLE, and show an old expiry under REPEATABLE READ.
func Fence(term Term, lock func(name string, token int64) (owned bool, err error)) error {
	if term == nil {
		return ErrNoTransaction
	}
	name, token := term.Name(), term.Token()
	if own, found := fencing.Behind(term); found && own.Shared() {
		return fmt.Errorf("fence %q: %w", name, fencing.ErrSharedTerm)
	}
	// An ended term takes no lock, which could only delay its successor.
	owned, err := false, term.EnsureValid(0)
	if err == nil {
		if owned, err = lock(names.Stored(name), token); err != nil && term.EnsureValid(0) == nil {
			return fmt.Errorf("fence %q with token %d: %w", name, token, err)
		}
		if own, found := fencing.Behind(term); found && !owned && err == nil {
			own.Disown()
		}
		err = term.EnsureValid(0)
	}
	switch {
	case err != nil:
		return fmt.Errorf("fence %q with token %d: %w: %w", name, token, ErrFenced, err)
	case !owned:
		return fmt.Errorf("fence %q with token %d: %w", name, token, ErrFenced)
	}
	return nil
}

// qualifiers has the [Dialect.Qualify] of each open session, by its id. A fence is given
// no store, and the id reaches it through any decorator.
var qualifiers sync.Map

// QualifyFor puts the schema of a term's store before the tables of a statement.
func QualifyFor(term Term, statement string) string {
	if own, found := fencing.Behind(term); found {
		if qualify, open := qualifiers.Load(own.SessionID()); open {
			return qualify.(func(string) string)(statement)
		}
	}
	return statement
}
