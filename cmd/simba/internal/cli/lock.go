package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
)

// How long a wait lasts before lock says whom it waits for.
const (
	terminalNoticeDelay = time.Second
	verboseNoticeDelay  = 100 * time.Millisecond
)

type lockFlags struct {
	nonblock, close bool
	quiet, verbose  bool
	wait            time.Duration
	conflictCode    int
	shared          bool
	limit           int
	log             *logFlags
}

func newLock(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [flags] NAME [--] CMD [ARG...]",
		Short: "Run a command once, holding a lock",
		Long: `Waits for the lock, runs CMD, releases the lock and exits with CMD's status. It
takes the arguments of flock(1), and flags may also follow NAME. Waiters are
served in the order in which they came.

It exits 75 if the lock was lost while CMD ran, 124 if CMD or something that it
left running had to be stopped, and 69 if the store cannot be reached. A store
that has too many connections, or that may have lost writes and grants nothing
for a lease, is waited out. That gives 69 only if -n or -w ends the wait first.`,
		Example: `  simba lock migrations ./migrate up
  simba lock --limit 5 partner-api ./call
  simba lock -n -E 0 --quiet backup -c 'pg_dump shop | gzip > shop.gz'`,
		Version: version(),
	}
	s, shared, flags := newSettings(cmd.Flags()), newOneShotFlags(cmd), cmd.Flags()
	f := lockFlags{conflictCode: exitFailure, log: &g.log}
	flags.BoolVarP(&f.nonblock, "nonblock", "n", false, "fail rather than wait if the lock is held (also --nb)")
	flags.VarP(duration{&f.wait, bareSeconds}, "wait", "w", "fail after this many `seconds`, or this duration; 0 means -n (also --timeout)")
	flags.VarP(exitCodeFlag(&f.conflictCode), "conflict-exit-code", "E", "the exit `code` when -n or -w fails")
	flags.BoolVarP(&f.close, "close", "o", false, "release when CMD exits, and leave alone what it left running")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "do not say who holds the lock")
	flags.BoolVar(&f.verbose, "verbose", false, "name the store and the holder, and say how long the wait took")
	flags.Var(boundedInt{&f.limit, 1, math.MaxInt32}, "limit", "share the lock with others, up to `N` holders in all")
	addFlockFlags(flags, &f.shared)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := shared.job(cmd, args)
		if err = refuseFlockForms(flags, args, err); err != nil {
			return err
		}
		if f.limit > 0 && (flags.Changed("exclusive") || flags.Changed("e")) {
			return errors.New("--limit makes the lock a shared one, so it does not go with -x")
		}
		if f.close {
			j.command.Leave = guard.LeaveAll
		}
		if f.nonblock {
			f.wait = 0
		} else if !flags.Changed("wait") {
			f.wait = forever
		}
		if f.verbose && !g.log.levelSet {
			g.log.level, g.log.levelSet = slog.LevelInfo, true
		}
		n, err := openNode(g, s, oneShot)
		if err != nil {
			return err
		}
		defer n.close()
		return f.run(n, j)
	}
	return cmd
}

func (f lockFlags) run(n *node, j job) error {
	began, endNotice := time.Now(), f.noticeOfWait(n, j.Name)
	t, err := n.acquire(f.lockOf(n.client, j.Name), f.wait, isBusy)
	endNotice()
	held, isHeld := errors.AsType[*simba.HeldError](err)
	switch {
	case err == nil:
		if f.verbose {
			f.log.say(slog.LevelInfo, fmt.Sprintf("getting the lock took %v; executing %q", time.Since(began).Round(time.Microsecond), j.command.Args[0]))
		}
		return n.runOnce(t, j)
	case n.ctx.Err() != nil:
		return exitWith(guard.SignalStatus(n.stopSignal()))
	case errors.Is(err, simba.ErrLimitMismatch):
		return exitf(exitUsage, "%s", plainly(err))
	case isHeld && f.quiet:
		return exitWith(f.conflictCode)
	case isHeld:
		f.log.say(slog.LevelWarn, n.explainHeld(held))
		return exitWith(f.conflictCode)
	}
	return unavailable(n.storeURL, err)
}

func (f lockFlags) lockOf(client *simba.Client, name string) *simba.Lock {
	switch {
	case f.limit > 0:
		return client.Semaphore(name, f.limit)
	case f.shared:
		return client.Lock(name).Shared()
	}
	return client.Lock(name)
}

// noticeOfWait tells a person who is watching whom the wait is for.
func (f lockFlags) noticeOfWait(n *node, name string) (end func()) {
	delay := terminalNoticeDelay
	if f.verbose {
		delay = verboseNoticeDelay
	}
	if f.quiet || f.wait <= delay || !f.verbose && !isatty.IsTerminal(os.Stderr.Fd()) {
		return func() {}
	}
	return n.onceHeld(name, delay, func(who string) { f.log.say(slog.LevelInfo, "waiting: "+who) })
}
