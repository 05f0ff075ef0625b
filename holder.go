package simba

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// Holder is whoever had a name when the store was asked. It is for display and
// routing: only a [Term] says that this node may act.
type Holder struct {
	// Session identifies the holder's client, until that loses its session.
	Session string
	Token   int64
	// Metadata is that client's own text: see [WithMetadata].
	Metadata map[string]string
	// Since is when its term began, on the store's clock. It is zero where that cannot be known, as for
	// a node of the JVM or of the first release on SQL and Redis.
	Since time.Time
	// Self says that the holder is the client that asked.
	Self bool
	// Shared says that the name is held by a shared lock or a semaphore. Where one
	// Holder stands for all of them, it has no session.
	Shared bool
}

// Waiter is one caller that waits for a lock.
type Waiter struct {
	Session  string
	Metadata map[string]string
	Self     bool
	// Shared and Limit are what it asks for. Limit is 0 unless it is a semaphore.
	Shared bool
	Limit  int
	// Waited is how long it has been in the queue.
	Waited time.Duration
}

func holderOf(h backend.Holder, self string) Holder {
	if h.Shared {
		return Holder{Shared: true}
	}
	return Holder{Session: h.Session, Token: h.Token, Since: control.HeldSince(h), Metadata: control.UsersMetadata(h.Metadata), Self: h.Session == self && self != ""}
}

// Holders asks the store who holds the name, and who waits for it, first in line first. It
// does not contend. Nodes of the JVM or of the first release are seen only when they hold it.
func (l *Lock) Holders(ctx context.Context) (holders []Holder, waiters []Waiter, err error) {
	if err := ValidateName(l.name); err != nil {
		return nil, nil, err
	}
	res, self, err := l.client.readName(ctx, l.name, true)
	stored := names.Stored(l.name)
	if holder, held := res.Holders[stored]; held && !holder.Shared {
		holders = append(holders, holderOf(holder, self))
	}
	for _, e := range res.Queues[stored] {
		if e.Token != 0 {
			share := holderOf(backend.Holder{Session: e.Session, Token: e.Token, Metadata: e.Metadata}, self)
			share.Shared = true
			holders = append(holders, share)
		} else {
			waiters = append(waiters, Waiter{Session: e.Session, Metadata: control.UsersMetadata(e.Metadata), Self: e.Session == self, Shared: e.Shared, Limit: e.Limit, Waited: e.Age})
		}
	}
	return holders, waiters, err
}

func (c *Client) readHolder(ctx context.Context, name string) (Holder, bool, error) {
	res, self, err := c.readName(ctx, name, false)
	holder, held := res.Holders[names.Stored(name)]
	return holderOf(holder, self), held, err
}

// readName also gives the id of this client's session.
func (c *Client) readName(ctx context.Context, name string, withQueue bool) (_ backend.HoldersResult, self string, _ error) {
	stored := names.Stored(name)
	res, err := ask(ctx, c, name, func(ctx context.Context) (backend.HoldersResult, error) {
		res, err := c.store.Holders(ctx, backend.HoldersRequest{Names: []string{stored}, Metadata: true, Queues: withQueue})
		if err != nil {
			return res, err
		}
		return res, res.Damaged[stored]
	})
	c.step(func() { self = c.engine.Session().ID })
	return res, self, err
}
