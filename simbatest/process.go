package simbatest

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

// ErrCrashed is what [Gate] returns on a node that has crashed.
var ErrCrashed = errors.New("simbatest: the node has crashed")

// doubtSession makes a client send a keep-alive at once.
var doubtSession = backend.Hint{Kind: backend.HintSession}

// process is one life of a node.
type process struct {
	node   *Node
	link   *faultlink.Link
	client *simba.Client
	ctx    context.Context
	// beginStop does not wait.
	beginStop context.CancelFunc
	ended     chan struct{}

	paused, crashed bool
	terms           map[string][]holding // by name
}

type processKey struct{}

// Gate is where a pause or a crash catches a node's work. Call it at the start
// of each method of a fake, before taking any mutex, and return its error. It
// blocks while the node is paused, even after ctx has ended, and returns
// [ErrCrashed] once the node has crashed.
//
// It knows the node by ctx, which must descend from the [Program]'s. Those of
// work and terms do, but for the terms of [simba.Election.Start]. For any other
// context Gate returns nil.
func Gate(ctx context.Context) error {
	if p, ok := ctx.Value(processKey{}).(*process); ok {
		return p.gate()
	}
	return nil
}

func (n *Node) boot() {
	c := n.cluster
	c.t.Helper()
	p := &process{node: n, link: faultlink.New(c.store), ended: make(chan struct{}), terms: map[string][]holding{}}
	p.link.Set(p.carry)
	var err error
	p.client, err = simba.New(p.link, append([]simba.Option{
		simba.WithLogger(slog.New(c.log).With("node", n.name)),
		simba.WithMetadata(map[string]string{"host": n.name}),
		simba.WithListener(p.note),
	}, c.options...)...)
	if err != nil {
		c.t.Fatal(err)
	}
	p.ctx, p.beginStop = context.WithCancel(context.WithValue(context.Background(), processKey{}, p))
	c.change(func() { n.current, c.processes = p, append(c.processes, p) })
	go p.run()
	c.Advance(0)
}

func (p *process) run() {
	// Deferred, since the program may call t.Fatal.
	defer func() {
		<-p.ctx.Done()
		_ = p.client.Close() // Work that is late is the program's to report.
		close(p.ended)
	}()
	if p.node.program == nil {
		return
	}
	err := p.node.program(p.ctx, p.client)
	stopped := p.stopping() && (errors.Is(err, context.Canceled) || errors.Is(err, simba.ErrClosed))
	if err != nil && !stopped && !p.faults().crashed {
		p.node.cluster.t.Errorf("simbatest: the program of node %s failed: %v", p.node, err)
	}
}

func (p *process) stopping() bool { return p.ctx.Err() != nil }

func (p *process) awaitEnd() {
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.node.cluster.t.Errorf("simbatest: node %s still runs %v after its context ended", p.node, patience)
		_ = p.client.Shutdown(p.ctx) // This only begins it, for the context has ended.
	}
}

// hears says whether hints reach the process. The cluster is locked.
func (p *process) hears() bool {
	return !p.paused && !p.crashed && !p.node.network.cut && !p.node.network.losesReplies && !p.node.cluster.storeDown
}

// faults is all that is wrong for a process, until changed is closed.
type faults struct {
	network
	paused, crashed, storeDown bool
	changed                    <-chan struct{}
}

func (p *process) faults() faults {
	c := p.node.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	return faults{p.node.network, p.paused, p.crashed, c.storeDown, c.changed}
}

func (p *process) gate() error {
	for {
		switch now := p.faults(); {
		case now.crashed:
			return ErrCrashed
		case now.paused:
			<-now.changed
		default:
			return nil
		}
	}
}

// carry takes a call to the store, and the reply back.
func (p *process) carry(ctx context.Context, _ string, land func() error) error {
	if err := p.cross(ctx); err != nil {
		return err
	}
	if p.faults().storeDown {
		return faultlink.ErrDown
	}
	result := land()
	if err := p.cross(ctx); err != nil {
		return err
	}
	if p.faults().losesReplies {
		return faultlink.ErrDown
	}
	return result
}

// cross is one way over the network.
func (p *process) cross(ctx context.Context) error {
	arrival := time.Now().Add(p.faults().latency)
	for {
		switch now := p.faults(); {
		case now.crashed:
			// This is the one answer that makes a client end all its terms at once.
			return backend.ErrSessionExpired
		case now.paused:
			<-now.changed
		case time.Now().Before(arrival):
			select {
			case <-now.changed:
			case <-time.After(time.Until(arrival)):
			}
		case now.cut:
			select {
			case <-now.changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		default:
			return nil
		}
	}
}
