package migrate

import (
	"context"
	"errors"
	"fmt"

	"github.com/simba-go/simba/cmd/simba/internal/doctor"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

// Leftovers is doctor's check for what 4.x has left in a store.
func Leftovers(store *storeconn.Store, opts Options) doctor.Probe {
	return doctor.Probe{Name: "4.x", Run: func(ctx context.Context) doctor.Finding {
		status, detail, fix := judgeLeftovers(ctx, store, opts)
		return doctor.Finding{Status: status, Detail: detail, Fix: fix}
	}}
}

func judgeLeftovers(ctx context.Context, store *storeconn.Store, opts Options) (_ doctor.Status, detail, fix string) {
	const runCheck = "Run `simba migrate check`."
	migration, err := New(store, store, opts)
	if errors.Is(err, errNo4x) {
		return doctor.OK, errNo4x.Error(), ""
	}
	var found Summary
	if err == nil {
		found, err = migration.Check(ctx)
	}
	if failure, ok := errors.AsType[*StoreError](err); ok {
		err = failure.Err // The report names the store already.
	}
	switch c := found.Counts; {
	case c.Active > 0:
		return doctor.Fail, fmt.Sprintf("4.x nodes are active (names: %d), and would lead beside 5.x nodes", c.Active), runCheck
	case len(found.Collisions) > 0:
		return doctor.Fail, found.Collisions[0].Place + ": " + found.Collisions[0].Problem, runCheck
	case err != nil:
		return doctor.Unknown, err.Error(), "If 4.x ever used this store, run `simba migrate check` with an account that may read its data."
	case c.Pending+c.Held+c.Impossible > 0:
		return doctor.Warn, fmt.Sprintf("4.x tokens have not been carried (%d), so fenced resources may refuse a new leader", c.Pending+c.Held+c.Impossible), runCheck
	case c.Mutexes+c.Groups > 0:
		return doctor.Warn, fmt.Sprintf("idle 4.x data is left (mutexes: %d, groups: %d)", c.Mutexes, c.Groups), runCleanup
	}
	return doctor.OK, "no 4.x data", ""
}
