package simba

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/dispatch"
	"github.com/simba-go/simba/internal/records/control"
)

// operator is one call that steers a name or a host, through the store's controls.
type operator struct {
	*Client
	subject control.Subject
	// name is the subject, for errors.
	name    string
	session engine.SessionView
}

// operate waits for a session, and checks that the store keeps controls.
func (c *Client) operate(ctx context.Context, subject control.Subject) (*operator, error) {
	o := &operator{Client: c, subject: subject, name: subject.Name + subject.Host}
	if err := ValidateName(o.name); err != nil {
		return nil, err
	}
	for o.session.ID == "" {
		limited, cancel := context.WithTimeout(ctx, c.settings.timing.Lease)
		err := c.Ready(limited)
		if cancel(); err != nil {
			return nil, err
		}
		c.step(func() { o.session = c.engine.Session() })
	}
	if o.session.ControlStore == nil || o.session.StateStore == nil {
		return nil, named(o.name, fmt.Errorf("this backend keeps no controls: %w", errors.ErrUnsupported))
	}
	return o, nil
}

// followSession moves on to the client's new session, if it has one.
func (o *operator) followSession() {
	o.step(func() {
		if now := o.engine.Session(); now.ControlStore != nil && now.StateStore != nil {
			o.session = now
		}
	})
}

func (o *operator) readControls(ctx context.Context, key string) (backend.ReadControlsResult, error) {
	store := o.session.ControlStore
	return askOptional(ctx, o.Client, o.name, func(ctx context.Context) (backend.ReadControlsResult, error) {
		return dispatch.ReadControls(ctx, store, backend.ReadControlsRequest{Key: key})
	})
}

// readControl also gives the store's time.
func (o *operator) readControl(ctx context.Context) (control.Control, time.Time, error) {
	key := o.subject.Key()
	res, err := o.readControls(ctx, key)
	return control.Decode(res.Controls[key]), res.StoreTime.UTC(), err
}

func (o *operator) readView(ctx context.Context) (control.View, time.Time, error) {
	res, err := o.readControls(ctx, "")
	return control.View{}.Update(res.Controls), res.StoreTime, err
}

func (o *operator) writeControl(ctx context.Context, req backend.WriteControlRequest) error {
	store := o.session.ControlStore
	_, err := askOptional(ctx, o.Client, o.name, func(ctx context.Context) (struct{}, error) { return struct{}{}, store.WriteControl(ctx, req) })
	o.step(o.engine.ControlsChanged)
	return err
}

func newControlVersion() int64 { return control.NewVersion(rand.Uint64()) }

// errUnchanged is what a change returns if there is nothing to write.
var errUnchanged = errors.New("unchanged")

// change applies an edit to the control, again if another writer came between. It replaces a damaged one.
func (o *operator) change(ctx context.Context, edit func(c *control.Control, now time.Time) error) error {
	for {
		c, now, err := o.readControl(ctx)
		if err == nil {
			err = edit(&c, now)
		}
		if errors.Is(err, errUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		req, err := c.Write(o.subject, now, newControlVersion())
		if err != nil {
			return named(o.name, err)
		}
		if err := o.writeControl(ctx, req); !errors.Is(err, backend.ErrStaleWrite) {
			return err
		}
	}
}

const firstLookDelay, maxLookDelay = 10 * time.Millisecond, 250 * time.Millisecond

// await looks until the look is done or fails. It rides out an outage, since the request stands.
func (o *operator) await(ctx context.Context, what string, look func() (done bool, err error)) error {
	var outage error
	for delay := firstLookDelay; ; delay = min(delay*3/2, maxLookDelay) {
		done, err := look()
		switch {
		case err == nil && done:
			return nil
		case err != nil && ctx.Err() != nil:
		case errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrRefused), err == nil:
			outage = err
		default:
			return err
		}
		if !sleep(ctx, delay) {
			return errors.Join(named(o.name, fmt.Errorf("gave up waiting for %s: %w", what, ctx.Err())), outage)
		}
		o.followSession()
	}
}

func (o *operator) readHolders(ctx context.Context, stored []string) (map[string]backend.Holder, error) {
	res, err := ask(ctx, o.Client, o.name, func(ctx context.Context) (backend.HoldersResult, error) {
		return o.store.Holders(ctx, backend.HoldersRequest{Names: stored, Metadata: true})
	})
	return res.Holders, err
}

func (o *operator) readMembers(ctx context.Context, groups ...string) (backend.MembersResult, error) {
	return ask(ctx, o.Client, o.name, func(ctx context.Context) (backend.MembersResult, error) {
		return o.store.Members(ctx, backend.MembersRequest{Groups: groups, Sessions: true})
	})
}

// checkObeys refuses a holder that would ignore a control.
func (o *operator) checkObeys(holder backend.Holder) error {
	if holder.Shared || control.IsObeyedBy(holder.Metadata) {
		return nil
	}
	return named(o.name, fmt.Errorf("its holder %s is a node of the JVM or of an older release: %w", describeNode(holder.Session, holder.Metadata), ErrNotObeyed))
}

func describeNode(session string, metadata map[string]string) string {
	if metadata["host"] == "" {
		return fmt.Sprintf("(session %q)", session)
	}
	return fmt.Sprintf("(pid %s on %q)", metadata["pid"], metadata["host"])
}
