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
	// leftoverPoll is how often an ended command's group is looked for at first. Its
	// members need not be our children, so their end may raise no signal.
	leftoverPoll = 5 * time.Millisecond
	// leftoverGrace is the most time from TERM to KILL for processes that have
	// already had the whole grace to finish.
	leftoverGrace = time.Second
	// zombieWait bounds the wait for killed processes that stay listed, such as
	// the zombies of a parent that left the group. They run no more.
	zombieWait = 2 * time.Second
)

// unnamedLeftovers stands in for names on a system that gives none.
const unnamedLeftovers = "the rest of its process group"

// init turns this process into a guard, and never returns, if [Start] started it. A guard
// needs no store's driver, and initialising those is most of what a start costs. This
// package imports little, so its turn comes before theirs.
func init() {
	becomeCommand()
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
	// leave becomes LeaveNothing with a loss or an order to stop.
	leave   Leave
	endedAt instant
	result  Result
	// owedFrom is when an owed command started, and zero for any other.
	owedFrom instant
	// putOff delivers a stop that was asked for before then.
	putOff chan order
}

// ending is how the command's own process ended.
type ending struct {
	status int
	signal syscall.Signal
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
	g := &guard{countdown: newCountdown(*first.Limits), grace: first.Start.Grace, leave: first.Start.Leave, killedAt: never, endedAt: never}
	g.group = newGroup(first.Start, func() { send(reports, report{Suspended: true}) })
	defer g.group.close()
	if now() >= g.TermAt {
		return Result{Lost: true}
	}
	if err := g.group.start(path, args); err != nil {
		return notExecuted(args[0], err)
	}
	if first.Start.Owed {
		g.owedFrom, g.putOff = now(), make(chan order)
	}
	send(reports, report{Group: g.group.id})
	return g.watch(orders)
}

func (g *guard) watch(orders <-chan order) Result {
	for {
		if end := g.group.poll(); end != nil && g.settle(*end) {
			g.result.Typed = g.group.typed()
			// Past KillAt, nobody can tell whether the command ended in time.
			g.result.Lost = g.lost || now() >= g.KillAt
			return g.result
		}
		// With a second reading for sleep, a limit that passed between the two would be
		// neither enforced nor waited for.
		at := now()
		g.enforce(at)
		sleep := g.sleep(at)
		if g.endedAt != never {
			// Each look reads all of /proc, so they grow rarer.
			sleep = min(sleep, leftoverPoll+(at-g.endedAt)/8)
		}
		select {
		case o, alive := <-orders:
			if !alive {
				orders, o = nil, order{Lost: true}
			}
			g.obey(o)
		case o := <-g.putOff:
			if !g.stopping() {
				g.obey(o)
			}
		case sig := <-g.group.events:
			if g.group.interrupted(sig) {
				g.beginStop()
			}
		case <-time.After(sleep):
		}
	}
}

// settle deals with what an ended command has left, and reports whether that is over.
// Helpers such as the gzip of "tee >(gzip)" are often still writing, so they get no
// signal until the grace has passed.
func (g *guard) settle(end ending) bool {
	if g.endedAt == never {
		if g.group.typed() != 0 {
			g.beginStop()
		}
		g.endedAt = now()
		g.result = Result{Started: true, Status: end.status, Signal: end.signal, ByItself: !g.stopping()}
	}
	if g.leave == LeaveAll || g.group.empty(g.leave) || now()-zombieWait > g.killedAt {
		return true
	}
	if !g.stopping() && now()-g.endedAt >= g.grace {
		g.noteLeftovers()
		g.stop(now(), min(g.grace, leftoverGrace))
		g.terminate(syscall.SIGTERM)
	}
	return false
}

// noteLeftovers is called before the first signal to the group.
func (g *guard) noteLeftovers() {
	if g.result.ByItself && !g.stopping() {
		g.result.Killed, g.result.OnlyDaemons = g.group.leftovers(g.leave)
	}
}

func (g *guard) beginStop() {
	g.leave = LeaveNothing
	g.noteLeftovers()
	g.stop(now(), g.grace)
}

func (g *guard) terminate(sig syscall.Signal) {
	// The signal comes with CONT. Past KillAt that would let a suspended command run without its lease.
	if now() < g.KillAt {
		g.group.terminate(sig, g.leave)
	}
}

func (g *guard) enforce(at instant) {
	if at >= g.TermAt {
		g.obey(order{Lost: true})
	}
	if g.mustKill(at) {
		g.group.kill(g.leave)
		g.killedAt = min(g.killedAt, at)
	}
}

func (g *guard) obey(o order) {
	switch {
	case o.Limits != nil:
		g.extend(*o.Limits)
	case o.Lost:
		g.leave = LeaveNothing
		if g.lose(now()) {
			g.terminate(syscall.SIGTERM)
		}
	case o.Stop && o.AskedAt != 0 && o.AskedAt < g.owedFrom:
		// A signal now would end the command before it has done anything.
		g.owedFrom, g.grace = 0, g.grace/2
		time.AfterFunc(g.grace, func() { g.putOff <- o })
	case o.Stop:
		g.beginStop()
		g.terminate(o.Signal)
	case o.Resume:
		if now() < g.KillAt {
			g.group.resume()
		}
	default:
		g.group.signal(o.Signal)
	}
}
