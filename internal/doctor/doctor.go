// Package doctor tries a store as a node would, and says what would go wrong.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/migrate"
	"github.com/simba-go/simba/internal/sqlstore"
	"github.com/simba-go/simba/internal/storeconn"
)

const (
	// scratchPrefix begins the name of the lease and group that a trial uses.
	scratchPrefix = "simba-doctor."
	// manyRecords is more than a service's elections and partitions come to.
	manyRecords  = 100_000
	leaseRecords = "lease records, which keep each name's tokens rising"
)

// Options are the timings of the nodes that will use the store.
type Options struct {
	Lease, RenewInterval time.Duration
	// StepTimeout limits each step on the store.
	StepTimeout time.Duration
	// Progress is as in [migrate.Options].
	Progress func(doing string, records int)
}

// server is what differs from one kind of store to another.
type server interface {
	// checks reads the server's set-up.
	checks() []probe
	// hints names the check that a waiter hears of a release, and its fix. It has
	// none if the name is empty.
	hints() (name, fix string)
	// grants says what an account needs.
	grants() string
	// countRecords counts what is kept for ever.
	countRecords(ctx context.Context) (n int64, what string, err error)
	// forget deletes all that a released name has left.
	forget(ctx context.Context, name string) error
}

type probe struct {
	name string
	run  func(context.Context) Finding
}

type examination struct {
	Options
	store   *storeconn.Store
	server  server
	scratch string
}

// Examine runs every check. Like a node, it creates the tables that are missing.
func Examine(ctx context.Context, store *storeconn.Store, opts Options) Report {
	e := examination{Options: opts, store: store, scratch: scratchPrefix + backend.NewSessionID()[:12]}
	switch {
	case store.SQL != nil:
		e.server = sqlServer{*store.SQL}
	case store.Redis != nil:
		e.server = redisServer{store.Redis, opts.StepTimeout}
	default:
		e.server = zooKeeperServer{store.ZooKeeper, opts}
	}
	report := Report{Store: store.URL, Fit: true}
	if report.add("reach", e.limited(ctx, e.reach)); !report.Fit {
		return report
	}
	tried := e.try(ctx)
	report.add("round-trip", e.judgeRoundTrips(tried.roundTrips))
	report.add("privileges", tried.privileges)
	if name, _ := e.server.hints(); name != "" {
		report.add(name, tried.hints)
	}
	report.add("clock", tried.clock)
	for _, p := range e.server.checks() {
		report.add(p.name, e.limited(ctx, p.run))
	}
	report.add("4.x", e.leftovers(ctx))
	report.add("records", e.records(ctx))
	return report
}

func (e examination) limited(ctx context.Context, check func(context.Context) Finding) Finding {
	ctx, cancel := context.WithTimeout(ctx, e.StepTimeout)
	defer cancel()
	return check(ctx)
}

func (e examination) reach(ctx context.Context) Finding {
	_, err := e.store.Backend.Holders(ctx, backend.HoldersRequest{Names: []string{e.scratch}})
	if err != nil && !isRefusal(e.store, err) {
		return Finding{Fail, err.Error(), "Check the URL's host, port, password and database, and that the server runs."}
	}
	return fine("the store answers")
}

// isRefusal tells an answer that a later check explains from a failure to get in.
func isRefusal(store *storeconn.Store, err error) bool {
	if store.SQL != nil {
		return store.SQL.Is(err, sqlstore.Denied) || store.SQL.Is(err, sqlstore.MissingColumn)
	}
	return isRedisRefusal(err)
}

func (e examination) leftovers(ctx context.Context) Finding {
	const check = "Run `simba migrate check`."
	migration, err := migrate.New(e.store, e.store, migrate.Options{StepTimeout: e.StepTimeout, Progress: e.Progress})
	if errors.Is(err, migrate.ErrNo4x) {
		return fine("%v", migrate.ErrNo4x)
	}
	var found migrate.Summary
	if err == nil {
		found, err = migration.Check(ctx)
	}
	switch c := found.Counts; {
	case c.Active > 0:
		return Finding{Fail, fmt.Sprintf("4.x nodes are active (names: %d), and would lead beside 5.x nodes", c.Active), check}
	case len(found.Collisions) > 0:
		return Finding{Fail, found.Collisions[0].Place + ": " + found.Collisions[0].Problem, check}
	case err != nil:
		return unknown(errors.Unwrap(err), "If 4.x ever used this store, run `simba migrate check` with an account that may read its data.")
	case c.Pending+c.Held+c.Impossible > 0:
		return Finding{Warn, fmt.Sprintf("4.x tokens have not been carried (%d), so fenced resources may refuse a new leader", c.Pending+c.Held+c.Impossible), check}
	case c.Mutexes+c.Groups > 0:
		return Finding{Warn, fmt.Sprintf("idle 4.x data is left (mutexes: %d, groups: %d)", c.Mutexes, c.Groups),
			"Once you will not roll back, run `simba migrate cleanup --yes`."}
	}
	return fine("no 4.x data")
}

func (e examination) records(ctx context.Context) Finding {
	// Counting on Redis takes many steps, each with the limit.
	if e.store.Redis == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.StepTimeout)
		defer cancel()
	}
	n, what, err := e.server.countRecords(ctx)
	if err != nil {
		return unknown(err, e.server.grants())
	}
	found := fine("%s: %d; they are kept for ever", what, n)
	if n >= manyRecords {
		found.Status, found.Fix = Warn, "If lock names come from data, map them to a fixed set of names. "+
			"Delete a record only if its name will never be used again, or its tokens start again at 1."
	}
	return found
}
