package simba

import (
	"context"
	"slices"
)

// ActivityType says what a [Hook] is called around.
type ActivityType string

// The types of activity. More may be added.
const (
	// ActivityWait is a caller's wait for a lock, be it one attempt.
	ActivityWait ActivityType = "wait"
	// ActivityWork is one call of some work, under any kind of term.
	ActivityWork ActivityType = "work"
)

// Activity is a wait or a run that is about to begin. Its fields are as in [Event].
type Activity struct {
	Type      ActivityType
	Name      string
	Kind      Kind
	Shared    bool
	Group     string
	Partition int
	// Token and Tick are for work.
	Token int64
	Tick  Tick
}

// Hook is called as a wait or a run begins, on its goroutine and with its context, so that a trace can
// follow it. The work gets the values of the context that it returns, but ends with its own as ever. The function
// that it returns is called at the end, with no outcome for a wait. Either result may be nil. Both must be quick.
type Hook func(ctx context.Context, activity Activity) (context.Context, func(Outcome, error))

// AddHook calls hook around each later wait and run, until remove is called.
func (c *Client) AddHook(hook Hook) (remove func()) {
	if hook == nil {
		return func() {}
	}
	change := func(edit func([]*Hook) []*Hook) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.hooks.Store(new(edit(slices.Clone(*c.hooks.Load()))))
	}
	change(func(hooks []*Hook) []*Hook { return append(hooks, &hook) })
	return func() {
		change(func(hooks []*Hook) []*Hook {
			return slices.DeleteFunc(hooks, func(each *Hook) bool { return each == &hook })
		})
	}
}

// borrowedValues keeps a hook from taking away the end of the work's context.
type borrowedValues struct {
	context.Context
	from context.Context
}

func (b borrowedValues) Value(key any) any {
	if value := b.from.Value(key); value != nil {
		return value
	}
	return b.Context.Value(key)
}

func noEnd(Outcome, error) {}

func (c *Client) begin(ctx context.Context, activity Activity) (context.Context, func(Outcome, error)) {
	end := noEnd
	for _, hook := range *c.hooks.Load() {
		values, ended := (*hook)(ctx, activity)
		if values != nil {
			// WithoutCancel hides the value by which context.Cause would find another context's cause.
			ctx = borrowedValues{ctx, context.WithoutCancel(values)}
		}
		if outer := end; ended != nil {
			end = func(outcome Outcome, err error) { ended(outcome, err); outer(outcome, err) }
		}
	}
	return ctx, end
}
