// Package doctor tries a store as a node would, and says what would go wrong.
package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

const (
	// scratchPrefix begins the name of the lease and group that a trial uses.
	scratchPrefix = "simba-doctor."
	// manyRecords is more than a service's elections and partitions come to.
	manyRecords  = 100_000
	leaseRecords = "lease records"
)

// Options are the timings of the nodes that will use the store.
type Options struct {
	Lease, RenewInterval time.Duration
	// StepTimeout limits each step on the store.
	StepTimeout time.Duration
	// Extra are the caller's own checks. Each must limit its own time.
	Extra []Probe
}

// Probe is a check that has yet to be made.
type Probe struct {
	Name string
	Run  func(context.Context) Finding
}

// server is what differs from one kind of store to another.
type server interface {
	// isRefusal says whether err is the answer of a server that let us in, such as
	// "permission denied". A later check explains that, so the store counts as reached.
	isRefusal(err error) bool
	// checks reads the server's set-up.
	checks() []Probe
	// hints names the check that waiters are told of a release, and gives its fix.
	// The name is empty if there is no such check.
	hints() (name, fix string)
	// grants says what an account needs.
	grants() string
	// records counts what stays after leases are released. It limits its own time, and
	// gives the zero Finding if it cannot count.
	records(ctx context.Context) Finding
	// mendStamp says how to let a name's terms replace state that has that token.
	mendStamp(name string, token int64) string
	// forget deletes all that a released name has left.
	forget(ctx context.Context, name string) error
}

// anyServer is a store of which only the backend's contract is known.
type anyServer struct{}

func (anyServer) isRefusal(error) bool                 { return false }
func (anyServer) checks() []Probe                      { return nil }
func (anyServer) hints() (name, fix string)            { return "", "" }
func (anyServer) grants() string                       { return "See what this store's backend needs of an account." }
func (anyServer) records(context.Context) Finding      { return Finding{} }
func (anyServer) forget(context.Context, string) error { return nil }

func (anyServer) mendStamp(name string, token int64) string {
	return fmt.Sprintf("While nobody holds %q, raise its last token to %d, or delete its state.", name, token)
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
		e.server = sqlServer{*store.SQL, opts.StepTimeout}
	case store.Redis != nil:
		e.server = redisServer{store.Redis, opts.StepTimeout}
	case store.ZooKeeper != nil:
		e.server = zooKeeperServer{ensemble: store.ZooKeeper, Options: opts}
	case store.Kubernetes != nil:
		e.server = kubernetesServer{leases: store.Kubernetes, Options: opts}
	case store.Etcd != nil:
		e.server = etcdServer{cluster: store.Etcd, Options: opts}
	default:
		e.server = anyServer{}
	}
	report := Report{Store: store.URL, Fit: true}
	if report.add("reach", e.limited(ctx, e.reach)); !report.Fit {
		return report
	}
	surveyed := e.survey(ctx)
	tried := e.try(ctx)
	report.add("round-trip", e.judgeRoundTrips(tried.roundTrips))
	report.add("privileges", tried.privileges)
	if name, _ := e.server.hints(); name != "" {
		report.add(name, tried.hints)
	}
	report.add("clock", tried.clock)
	for _, p := range e.server.checks() {
		report.add(p.Name, e.limited(ctx, p.Run))
	}
	report.add("recovery", surveyed.judgeRecovery(e))
	report.add("stamps", e.limited(ctx, func(ctx context.Context) Finding { return surveyed.judgeStamps(ctx, e, tried.lease.Token) }))
	for _, p := range opts.Extra {
		report.add(p.Name, p.Run(ctx))
	}
	if found := e.server.records(ctx); found != (Finding{}) {
		report.add("records", found)
	}
	return report
}

func (e examination) limited(ctx context.Context, check func(context.Context) Finding) Finding {
	ctx, cancel := context.WithTimeout(ctx, e.StepTimeout)
	defer cancel()
	return check(ctx)
}

func (e examination) reach(ctx context.Context) Finding {
	_, err := e.store.Backend.Holders(ctx, backend.HoldersRequest{Names: []string{e.scratch}})
	if err != nil && !e.server.isRefusal(err) {
		return Finding{Fail, err.Error(), "Check the URL's host, port, password and database, and that the server runs."}
	}
	return fine("the store answers")
}

// judgeRecords is for the stores that can count what they keep of released names.
func judgeRecords(s server, what string, n int64, err error) Finding {
	if err != nil {
		return unknown(err, s.grants())
	}
	found := fine("%s: %d", what, n)
	if n >= manyRecords {
		found.Status, found.Fix = Warn, "If lock names come from data, and no node of the JVM or of the first release will return, "+
			"put keep-names=1h in the nodes' store URL. Names that have a checkpoint or a run record stay."
	}
	return found
}
