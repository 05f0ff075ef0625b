package guard

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// processName is the guard's argv[0], by which it knows itself.
const processName = "simba-guard"

const (
	// leftoverPoll is how often an ended command's group is looked for. Its
	// members need not be our children, so their end may raise no signal.
	leftoverPoll = 5 * time.Millisecond
	// corpseWait bounds the wait for killed processes that stay listed, such as
	// the zombies of a parent that left the group. They run no more.
	corpseWait = 2 * time.Second
)

// Main turns this process into a guard, and never returns, if [Start] started
// it. Call it first in main, and in the TestMain of tests that call Start.
func Main() {
	if len(os.Args) != 3 || os.Args[0] != processName {
		return
	}
	orders, reports, err := inheritPipes(os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", processName, err)
		os.Exit(statusCannotExecute)
	}
	result := guardCommand(receive[order](orders), reports)
	send(reports, report{Result: &result})
	// Unlike os.Exit, this does not linger in a build with the race detector.
	syscall.Exit(0)
}

// guard is the state of the guard process.
type guard struct {
	countdown
	group    *group
	grace    time.Duration
	killedAt instant
}

func guardCommand(orders <-chan order, reports io.Writer) Result {
	first := <-orders
	if first.Start == nil {
		return Result{Lost: true}
	}
	var args []string
	for _, arg := range first.Start.Args {
		args = append(args, string(arg))
	}
	path, err := lookPath(args[0])
	if err != nil {
		return notExecuted(args[0], err)
	}
	g := &guard{countdown: newCountdown(*first.Limits), grace: first.Start.Grace, killedAt: never}
	g.group = newGroup(first.Start, func() { send(reports, report{Suspended: true}) })
	defer g.group.close()
	if now() >= g.TermAt {
		return Result{Lost: true}
	}
	if err := g.group.start(path, args); err != nil {
		return notExecuted(args[0], err)
	}
	send(reports, report{Group: g.group.id})
	return g.watch(orders)
}

func (g *guard) watch(orders <-chan order) Result {
	for byItself := false; ; {
		status, exited := g.group.poll()
		byItself = byItself || exited && !g.stopping()
		if exited && (g.group.empty() || now()-corpseWait > g.killedAt) {
			// Past KillAt, nobody can tell whether the command ended in time.
			return Result{Started: true, Status: status, ByItself: byItself, Lost: g.lost || now() >= g.KillAt}
		}
		if exited && !g.stopping() {
			g.obey(order{Signal: syscall.SIGTERM, Stop: true})
		}
		// One reading serves both, or a limit could pass unseen between them.
		at := now()
		g.enforce(at)
		sleep := g.sleep(at)
		if exited {
			sleep = min(sleep, leftoverPoll)
		}
		select {
		case o, alive := <-orders:
			if !alive {
				orders, o = nil, order{Lost: true}
			}
			g.obey(o)
		case sig := <-g.group.events:
			if g.group.interrupted(sig) {
				g.stop(now(), g.grace)
			}
		case <-time.After(sleep):
		}
	}
}

func (g *guard) enforce(at instant) {
	if at >= g.TermAt {
		g.obey(order{Lost: true})
	}
	if g.mustKill(at) {
		g.group.kill()
		g.killedAt = min(g.killedAt, at)
	}
}

func (g *guard) obey(o order) {
	switch {
	case o.Limits != nil:
		g.extend(*o.Limits)
	case o.Lost:
		// Past KillAt, TERM would wake a stopped command after its lease.
		if g.lose(now()) && now() < g.KillAt {
			g.group.terminate(syscall.SIGTERM)
		}
	case o.Stop:
		g.stop(now(), g.grace)
		if now() < g.KillAt {
			g.group.terminate(o.Signal)
		}
	case o.Resume:
		if now() < g.KillAt {
			g.group.resume()
		}
	default:
		g.group.signal(o.Signal)
	}
}
