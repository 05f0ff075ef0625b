package simba

import (
	"fmt"
	"math"
)

// Shared returns a handle whose holders exclude those of l, but not each other. It is
// the read side of a read-write lock. Shared holders do not pass an exclusive one that
// waits, so a second Shared inside the first can wait for ever.
//
// Each holder has a term and a token of its own. See [Term.Shared] for what those mean.
// A store that has no place for queues gives an error that matches [errors.ErrUnsupported].
func (l *Lock) Shared() *Lock {
	shared := *l
	shared.shared = true
	return &shared
}

// Semaphore returns a shared lock that has at most limit holders at a time. The plain
// [Client.Lock] of its name excludes them all. While it is in use, a caller with another
// limit gets [ErrLimitMismatch]. A bad limit is reported by the handle's methods.
func (c *Client) Semaphore(name string, limit int, opts ...LockOption) *Lock {
	l := c.Lock(name, opts...).Shared()
	if l.limit = limit; limit < 1 || limit > math.MaxInt32 {
		l.invalid = named(name, fmt.Errorf("the limit is %d, but must be from 1 to %d", limit, math.MaxInt32))
	}
	return l
}

// Shared says that the term is of a shared lock or a semaphore, so that others may hold
// the name too. Its token is above that of every earlier exclusive term, and below that
// of every later one, but says nothing of other shared terms.
func (t *Term) Shared() bool { return t.core.Shared }

// LimitError matches [ErrLimitMismatch]. A limit of 0 stands for [Lock.Shared], which has none.
type LimitError struct {
	Name string
	// Limit is the caller's, and InUse that of those who hold the name or wait for it.
	Limit, InUse int
}

func (e *LimitError) Error() string {
	describe := func(limit int) string {
		if limit == 0 {
			return "no limit"
		}
		return fmt.Sprint("a limit of ", limit)
	}
	return fmt.Sprintf("simba: %q is in use with %s, but was asked for with %s", e.Name, describe(e.InUse), describe(e.Limit))
}

// Is matches [ErrLimitMismatch].
func (e *LimitError) Is(target error) bool { return target == ErrLimitMismatch }
