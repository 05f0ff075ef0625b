package simba

import "context"

// TermFrom returns the term that a context belongs to: that of some work, of a health check, or of
// [Term.Context]. Under one lock inside another, it is the inner one's.
func TermFrom(ctx context.Context) (*Term, bool) {
	t, ok := ctx.Value(innermostKey{}).(*Term)
	return t, ok
}

type innermostKey struct{}

// heldKey finds the term of one name among all that a context is under.
type heldKey struct {
	client *Client
	name   string
}

type termContext struct {
	context.Context
	term *Term
}

func (t *Term) heldIn(ctx context.Context) context.Context { return &termContext{ctx, t} }

func (c *termContext) Value(key any) any {
	if key == (innermostKey{}) || key == (heldKey{c.term.client, c.term.Name()}) {
		return c.term
	}
	return c.Context.Value(key)
}

func (l *Lock) warnOfReentry(ctx context.Context) {
	if t, inside := ctx.Value(heldKey{l.client, l.name}).(*Term); inside && t.Valid() {
		l.client.events.publish(t.event(EventReentered))
	}
}
