package simba

import "context"

// heldKey finds the term under which some work runs, in that work's context.
type heldKey struct {
	client *Client
	name   string
}

func (t *Term) heldIn(ctx context.Context) context.Context {
	return context.WithValue(ctx, heldKey{t.client, t.Name()}, t)
}

// warnOfReentry is for a caller that may be about to wait for itself.
func (l *Lock) warnOfReentry(ctx context.Context) {
	if t, inside := ctx.Value(heldKey{l.client, l.name}).(*Term); inside && t.Valid() {
		l.client.events.publish(t.event(EventReentered))
	}
}
