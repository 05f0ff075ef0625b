package backend

import (
	"errors"
	"fmt"
	"time"
)

// Recovery is the latest time that a store may have lost writes which it had
// acknowledged. The holder of a forgotten grant still believes in it, so the store
// grants nothing until every such term has passed its deadline. Terms that
// survived go on. The zero value says that no loss is known.
type Recovery struct {
	Cause RecoveryCause
	// At is a time on the store's clock after which nothing was lost.
	At time.Time
	// Remaining is how much longer nothing is granted. It is zero once the wait is over.
	Remaining time.Duration
}

// RecoveryCause is the evidence that a store may have lost writes.
type RecoveryCause string

// The causes. More may be added.
const (
	// CauseServerChanged means that the server is not the one that the store last
	// ran on: a promotion, a restore, or a restart that may have lost writes.
	CauseServerChanged RecoveryCause = "server_changed"
	// CauseWritesLost means that a client found its session, or a write that was
	// acknowledged to it, gone before its time.
	CauseWritesLost RecoveryCause = "writes_lost"
	// CauseKeysDropped means that the store is empty, on a server that has flushed
	// or evicted keys.
	CauseKeysDropped RecoveryCause = "keys_dropped"
	// CauseEmptyStart means that the store is empty, on a server that may keep
	// nothing across a restart. That looks the same as its first use.
	CauseEmptyStart RecoveryCause = "empty_start"
)

// MayBeFirstUse says that the store may never have had anything to lose.
func (c RecoveryCause) MayBeFirstUse() bool { return c == CauseKeysDropped || c == CauseEmptyStart }

// Explain puts the cause in words.
func (c RecoveryCause) Explain() string {
	switch c {
	case CauseServerChanged:
		return "its server was restarted, restored or replaced"
	case CauseWritesLost:
		return "a node found its session or one of its writes gone"
	case CauseKeysDropped:
		return "it is empty, and its server has flushed or evicted keys"
	case CauseEmptyStart:
		return "it is empty, and its server has only just started"
	}
	return string(c)
}

// ErrRecovering is matched by a [*RecoveringError].
var ErrRecovering = errors.New("the store is recovering")

// RecoveringError is the error of an acquire during the wait of a [Recovery].
type RecoveringError struct {
	Recovery Recovery
}

func (e *RecoveringError) Error() string {
	const precision = 100 * time.Millisecond
	return fmt.Sprintf("the store may have lost writes (%s), so it grants nothing for another %v; "+
		"for a throwaway store, recovery-wait=0 in its URL skips this wait",
		e.Recovery.Cause.Explain(), (e.Recovery.Remaining + precision - 1).Truncate(precision))
}

// Is matches [ErrRecovering].
func (e *RecoveringError) Is(target error) bool { return target == ErrRecovering }

// Loss is a client's evidence that the store has lost writes. The backend begins a
// [Recovery] before it answers the call that carries it, and notes that in the
// store so that other clients wait too.
type Loss struct {
	// Within is how long before the call the store was last seen whole. A recovery
	// that began since then covers this loss, and is not begun again.
	Within time.Duration
}
