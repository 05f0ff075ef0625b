package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/guard"
)

// idleShutdown is how long a waiter that a signal has stopped gives the store to
// close its session. One that stays open only expires.
const idleShutdown = 250 * time.Millisecond

// node is this process as the store knows it: one client, the commands that run
// under its leases, and what signals do to them.
type node struct {
	// client is nil in an agent that is switched off.
	client         *simba.Client
	log            *slog.Logger
	settings       *settings
	storeURL       string
	connectTimeout time.Duration
	mode           mode
	// output is nil unless the commands' lines are marked.
	output *output
	// ctx ends with a signal that stops the node.
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	running   map[*guard.Process]struct{}
	roles     map[string]role
	stoppedBy syscall.Signal
	// stoppedIdle is set if no command was running then.
	stoppedIdle bool
}

type mode int

const (
	// oneShot runs one command, and is silent when all goes well.
	oneShot mode = iota
	// service stands by for as long as it takes, and logs what it does.
	service
	// agent is a service that runs the configuration's jobs.
	agent
)

// role is an election or a group.
type role interface{ StepDown(cooldown time.Duration) }

func openNode(g *globals, s *settings, m mode) (*node, error) {
	if err := s.load(&g.store); err != nil {
		return nil, err
	}
	level := slog.LevelInfo
	if m == oneShot {
		level = slog.LevelError
	}
	n := &node{
		log: g.log.logger(level), settings: s, connectTimeout: g.store.connectTimeout, mode: m,
		running: map[*guard.Process]struct{}{}, roles: map[string]role{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.handleSignals()
	guard.ReapChildren()
	for _, warning := range s.Warnings {
		n.log.Warn(warning)
	}
	switch {
	case !s.Enabled && m == agent:
		return n, nil
	case !s.Enabled:
		return nil, errors.New("simba.enabled is false, so nothing connects and the command is not run")
	}
	var err error
	if n.storeURL, err = g.store.resolve(); err != nil {
		return nil, err
	}
	if n.client, err = simba.Open(n.storeURL, append(s.clientOptions(), simba.WithLogger(n.log))...); err != nil {
		return nil, err
	}
	if err := s.settleLossGrace(); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *node) close() {
	n.cancel()
	if n.client == nil {
		return
	}
	ctx := context.Background()
	n.mu.Lock()
	if n.stoppedIdle {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, idleShutdown)
		defer cancel()
	}
	n.mu.Unlock()
	if err := n.client.Shutdown(ctx); err != nil {
		n.log.Warn("the session was not closed, and will expire", "error", err)
	}
}

// connect waits for a live session, up to the connect timeout.
func (n *node) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.connectTimeout)
	defer cancel()
	return n.client.Ready(ctx)
}

func (n *node) handleSignals() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, append(stepDownSignals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP)...)
	// A log reader that has gone is no reason to drop a lease.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			n.handle(sig.(syscall.Signal))
		}
	}()
}

func (n *node) handle(sig syscall.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch sig {
	case syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT:
		n.stop(sig)
	case syscall.SIGHUP:
		for process := range n.running {
			process.Signal(sig)
		}
		// Whoever was waiting for a one-off command has hung up.
		if n.mode == oneShot && len(n.running) == 0 && !guard.HangupIgnored {
			n.stop(sig)
		}
	default:
		for _, r := range n.roles {
			r.StepDown(n.settings.Session.LeaseDuration)
		}
	}
}

// stop passes the signal on before it ends the context, which would send TERM.
func (n *node) stop(sig syscall.Signal) {
	for process := range n.running {
		process.Stop(sig)
	}
	n.stoppedBy, n.stoppedIdle = sig, len(n.running) == 0
	n.cancel()
}

// stopSignal is the signal that stopped the node, or zero.
func (n *node) stopSignal() syscall.Signal {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.stoppedBy
}

// stepDownOnSignal makes USR1 apply to r.
func (n *node) stepDownOnSignal(name string, r role) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.roles[name] = r
}

// execute runs a command under a term, and stops it when ctx ends. Once the node
// has been stopped or ctx has ended, it does not try, and returns false.
func (n *node) execute(ctx context.Context, t *simba.Term, cmd guard.Command) (result guard.Result, tried bool) {
	cmd.Grace = cmp.Or(cmd.Grace, n.settings.grace)
	cmd.LossGrace, cmd.FitLossGrace = n.settings.lossGrace, n.settings.lossGraceIsDefault()
	if n.output != nil {
		finish, err := n.output.capture(&cmd, t.Name())
		if err != nil {
			return guard.Result{Status: exitFailure, ByItself: true, Problem: "cannot capture the command's output: " + err.Error()}, true
		}
		defer finish(ctx)
	}
	n.mu.Lock()
	if n.ctx.Err() != nil || ctx.Err() != nil {
		n.mu.Unlock()
		return guard.Result{}, false
	}
	process := guard.Start(cmd, t)
	n.running[process] = struct{}{}
	n.mu.Unlock()

	stopWatching := context.AfterFunc(ctx, process.Drain)
	result = process.Wait()
	stopWatching()

	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.running, process)
	return result, true
}
