package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/report/storelog"
)

// idleShutdown limits the closing of the session when a signal arrives while no command
// runs, so that Ctrl-C is prompt. A session that is left open expires by itself.
const idleShutdown = 250 * time.Millisecond

// node is this process as the store knows it: one client, the commands that run
// under its leases, and what signals do to them.
type node struct {
	// client is nil in an agent that is switched off.
	client         *simba.Client
	store          backend.Owned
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
	// hurried ends with a signal that does not let runs finish.
	hurried context.Context
	hurry   context.CancelFunc
	// reloads has an element after a HUP to an agent.
	reloads chan struct{}
	// hooks counts the on-failure and on-success commands that run.
	hooks sync.WaitGroup

	mu sync.Mutex
	// running says of each command whether it may finish after a TERM.
	running   map[*guard.Process]bool
	serving   map[string]jobs.Job // the jobs that USR1 steps down, by name
	stoppedBy syscall.Signal
	// stoppedIdle is set if no command was running when that signal came.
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
		running: map[*guard.Process]bool{}, serving: map[string]jobs.Job{}, reloads: make(chan struct{}, 1),
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.hurried, n.hurry = context.WithCancel(context.Background())
	g.node = n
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
	options := append(s.clientOptions(), simba.WithLogger(n.log))
	if m == oneShot && !n.log.Enabled(n.ctx, slog.LevelWarn) {
		options = append(options, simba.WithListener(warnOfWaitsAndTicks(g.log.logger(slog.LevelWarn))))
	}
	if err := n.openClient(options); err != nil {
		return nil, err
	}
	if m != oneShot {
		// A shutdown whose context has ended lets no run finish, and does not wait.
		context.AfterFunc(n.hurried, func() { _ = n.client.Shutdown(n.hurried) })
	}
	storelog.Write(n.log, n.store, n.storeURL)
	return n, nil
}

// warnOfWaitsAndTicks logs the few warnings that lock and once show. They are otherwise
// silent, since cron mails whatever a command prints.
func warnOfWaitsAndTicks(log *slog.Logger) func(simba.Event) {
	return func(e simba.Event) {
		log := log
		if e.Err != nil {
			log = log.With("error", e.Err)
		}
		switch e.Type {
		case simba.EventRecoveryBegan:
			log.Warn("simba: waiting for the store to recover")
		case simba.EventScheduleWarning:
			log.Warn("simba: schedule warning", "name", e.Name)
		case simba.EventTicksMissed:
			log.Warn("simba: ticks missed", "name", e.Name, "missed", e.Missed, "first", e.FirstMissed, "tick", e.Tick.Time)
		case simba.EventTickInterrupted:
			log.Warn("simba: tick interrupted", "name", e.Name, "tick", e.Tick.Time)
		}
	}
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
	} else {
		_ = n.store.Close() // The process ends either way.
	}
}

// connect waits for a live session, up to the connect timeout.
func (n *node) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.connectTimeout)
	defer cancel()
	return n.client.Ready(ctx)
}

// execution is a command for one run. Its input and the tail of its output count only in an agent.
type execution struct {
	guard.Command
	input string
	tail  *tail
}

// execute runs a command under a term, and stops it when ctx ends. Once the node
// has been stopped or ctx has ended, it tries only an owed command, and otherwise returns false.
func (n *node) execute(ctx context.Context, t *simba.Term, run execution) (result guard.Result, tried bool) {
	cmd := run.Command
	cmd.Grace = cmp.Or(cmd.Grace, n.settings.grace)
	cmd.LossGrace, cmd.FitLossGrace = n.settings.lossGrace, n.settings.lossGraceIsDefault()
	cmd.IgnoreInterrupt = n.ignoresInterrupt()
	if n.output != nil {
		finish, err := n.output.capture(&cmd, t.Name(), run.input, run.tail)
		if err != nil {
			return guard.Result{Status: exitFailure, ByItself: true, Problem: "cannot capture the command's output: " + err.Error()}, true
		}
		defer finish(ctx)
	}
	n.mu.Lock()
	if !cmd.Owed && (n.ctx.Err() != nil || ctx.Err() != nil) {
		n.mu.Unlock()
		return guard.Result{}, false
	}
	process := guard.Start(cmd, t)
	n.running[process] = cmd.Owed
	n.mu.Unlock()

	stopWatching := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			process.TimeOut()
		} else {
			process.Drain()
		}
	})
	result = process.Wait()
	stopWatching()
	if result.Lost {
		t.Forfeit() // The command was stopped, so end the term even if a late renewal got through.
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.running, process)
	if result.Typed != 0 && n.stoppedBy == 0 {
		n.stop(result.Typed) // The guard has repeated it to us, but it may not have been handled yet.
	}
	return result, true
}
