package simba

import (
	"context"

	"github.com/simba-go/simba/backend"
)

// Holder is whoever had a name when the store was asked. It is for display and
// routing: only a [Term] says that this node may act.
type Holder struct {
	// Session identifies the holder's client, until that loses its session.
	Session string
	Token   int64
	// Metadata is that client's own text: see [WithMetadata].
	Metadata map[string]string
}

func holderOf(h backend.Holder) Holder {
	return Holder{Session: h.Session, Token: h.Token, Metadata: h.Metadata}
}

func (c *Client) readHolder(ctx context.Context, name string) (Holder, bool, error) {
	res, err := ask(ctx, c, name, func(ctx context.Context) (backend.HoldersResult, error) {
		res, err := c.store.Holders(ctx, backend.HoldersRequest{Names: []string{name}, Metadata: true})
		if err != nil {
			return res, err
		}
		return res, res.Damaged[name]
	})
	holder, held := res.Holders[name]
	return holderOf(holder), held, err
}
