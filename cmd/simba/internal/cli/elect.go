package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/jobs"
)

// electGrace is short, since each handover waits that long.
const electGrace = 2 * time.Second

func newElect(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "elect NAME --listen ADDR",
		Short: "Stand for an election as a sidecar, and say over HTTP who leads",
		Long: `Stands for NAME with no command. GET /leader/NAME answers 200, with the token and
the time left, while this node leads, and otherwise 503 with who does.
The time left is a promise: even after a stop or a handover, the lease is kept
until it is over. --grace limits it. SIGUSR1 makes the node step down.`,
		Example: `  simba elect web --listen 127.0.0.1:7471 --health-cmd 'curl -fs localhost:8080/health'`,
		Args:    cobra.ExactArgs(1),
	}
	s, address := newSettings(cmd.Flags()), listenFlag(cmd.Flags())
	grace := cmd.Flags().Lookup("grace")
	s.grace, grace.DefValue, grace.Usage = electGrace, electGrace.String(), "the most time left that an answer promises, and so how long a handover may wait"
	_ = cmd.Flags().MarkHidden("loss-grace")
	var j job
	addHealthFlags(cmd.Flags(), &j.entry.Health)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := errors.Join(checkName(args[0]), checkHealthFlags(cmd.Flags(), j.entry.Health)); err != nil {
			return err
		}
		switch {
		case *address == "":
			return errors.New("--listen is missing: give the address at which to ask, such as 127.0.0.1:7471")
		case s.grace < time.Millisecond:
			return errors.New("--grace must be positive")
		}
		j.Job, j.command = jobs.Job{Name: args[0]}, foregroundJob(jobs.Job{}, nil).command
		n, err := openNode(g, s, service)
		if err != nil {
			return err
		}
		defer n.close()
		promised := promises{most: s.grace}
		stopListening, err := n.listen(*address, promised.make)
		if err != nil {
			return err
		}
		defer stopListening()
		go n.warnIfUnreachable()
		n.stepDownOnSignal(j.Job)
		return n.withHealthCheck(j).Run(n.ctx, n.client, n.log, promised.keep)
	}
	return cmd
}

// promises are the answers on which a program beside the sidecar may still be acting.
type promises struct {
	most time.Duration

	mu    sync.Mutex
	token int64 // of the term under which more may be made, or 0
	until time.Time
}

func (p *promises) make(token int64, left time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if token != p.token {
		return 0
	}
	left = min(left, p.most)
	p.until = time.Now().Add(left)
	return left
}

// keep is the work of a term, and returns when no promise is left.
func (p *promises) keep(ctx context.Context, t *simba.Term, _ int) error {
	p.mu.Lock()
	p.token = t.Token()
	p.mu.Unlock()
	<-ctx.Done()
	p.mu.Lock()
	p.token = 0
	until := p.until
	p.mu.Unlock()
	_ = clock.Pause(context.WithoutCancel(ctx), max(time.Until(until), 0))
	return nil
}
