package guard

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	// orderBacklog is how many orders wait for a guard that does not read. Later
	// ones are dropped, so that the holder's own countdown never stalls.
	orderBacklog = 64
	// resumeDelay lets a stop signal that is on its way to this process take
	// effect before the guard is told that it runs.
	resumeDelay = 100 * time.Millisecond
	// guardsHeadStart delays the holder's own KILL after a voluntary stop. The guard should
	// send it, since it counts the grace from when the command really got the signal.
	guardsHeadStart = time.Second
)

// Process is the holder's handle on a command and its guard.
type Process struct {
	requests chan request
	done     chan struct{}
	result   Result
}

type request struct {
	signal syscall.Signal
	stop   bool
	// at is as [order.AskedAt].
	at instant
	// unlessStopping drops the request if the group has been told to stop.
	unlessStopping bool
}

// Start runs the command for as long as the lease lasts. It does not wait, and
// any failure shows in the result.
func Start(cmd Command, lease Lease) *Process {
	p := &Process{requests: make(chan request, orderBacklog), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.result = (&holder{cmd: cmd, lease: lease}).run(p.requests)
	}()
	return p
}

// Signal passes a signal to the command's group, and does nothing more.
func (p *Process) Signal(sig syscall.Signal) { p.ask(request{signal: sig}) }

// Stop passes a signal to the command's group. KILL follows when the grace has
// passed since the first stop.
func (p *Process) Stop(sig syscall.Signal) { p.ask(request{signal: sig, stop: true, at: now()}) }

// Drain is Stop with TERM, unless the group has already been told to stop.
func (p *Process) Drain() {
	p.ask(request{signal: syscall.SIGTERM, stop: true, at: now(), unlessStopping: true})
}

// TimeOut is a Drain that is not put off for [Command.Owed].
func (p *Process) TimeOut() {
	p.ask(request{signal: syscall.SIGTERM, stop: true, unlessStopping: true})
}

// Wait returns when the command's whole group is gone.
func (p *Process) Wait() Result {
	<-p.done
	return p.result
}

func (p *Process) ask(r request) {
	select {
	case p.requests <- r:
	case <-p.done:
	}
}

// holder is the state of one command in the process that holds the lease.
type holder struct {
	cmd   Command
	lease Lease
	countdown
	mostRemaining time.Duration
	guard         *guardProcess
	orders        chan order
	// group is zero until the guard has started the command.
	group int
}

func (h *holder) run(requests <-chan request) Result {
	h.countdown = newCountdown(h.readLease())
	guard, err := spawnGuard(h.cmd)
	if err != nil {
		return Result{Status: statusCannotExecute, Problem: fmt.Sprintf("cannot start the guard process: %v", err)}
	}
	h.guard = guard
	defer guard.close()

	h.orders = make(chan order, orderBacklog)
	defer close(h.orders)
	go func() {
		defer guard.orders.Close()
		for o := range h.orders {
			send(guard.orders, o)
		}
	}()
	first := h.limits
	h.order(order{Start: newStartOrder(h.cmd), Limits: &first})
	return h.supervise(requests)
}

func newStartOrder(cmd Command) *startOrder {
	start := &startOrder{Grace: cmd.Grace, Leave: cmd.Leave, Owed: cmd.Owed, IgnoreHangup: HangupIgnored, IgnoreInterrupt: cmd.IgnoreInterrupt}
	for _, arg := range cmd.Args {
		start.Args = append(start.Args, []byte(arg))
	}
	if cmd.Terminal {
		start.HolderGroup = ownGroup()
		start.HolderLeads = start.HolderGroup == os.Getpid()
	}
	return start
}

func (h *holder) supervise(requests <-chan request) Result {
	reports, leaseDone := receive[report](h.guard.reports), h.lease.Done()
	var resume <-chan time.Time
	for {
		h.followLease()
		at := now()
		if h.mustKill(at) {
			h.guard.killCommand(h.group)
		}
		select {
		case r, alive := <-reports:
			switch {
			case !alive:
				return h.outliveGuard()
			case r.Result != nil:
				return *r.Result
			case r.Suspended:
				resume = time.After(resumeDelay)
			default:
				h.group = r.Group
			}
		case r := <-requests:
			h.pass(r)
		case <-resume:
			h.order(order{Resume: true})
		case <-leaseDone:
			leaseDone = nil
			h.declareLoss()
		case <-time.After(h.nextLook(at)):
		}
	}
}

// nextLook comes sooner as TERM nears, so that a late renewal still reaches the
// guard in time.
func (h *holder) nextLook(at instant) time.Duration {
	if h.lost {
		return h.sleep(at)
	}
	return max(min(h.sleep(at), (h.TermAt-at)/4), time.Millisecond)
}

func (h *holder) readLease() limits {
	// The clock is read first: a pause between the two reads then makes the deadline too
	// early, never too late.
	at, remaining := now(), h.lease.Remaining()
	h.mostRemaining = max(h.mostRemaining, remaining)
	lossGrace := h.cmd.LossGrace
	if h.cmd.FitLossGrace {
		lossGrace = min(lossGrace, h.mostRemaining/3)
	}
	return limitsFor(at+remaining, lossGrace)
}

func (h *holder) followLease() {
	if h.lost {
		return
	}
	latest := h.readLease()
	switch {
	case now() >= latest.TermAt:
		h.declareLoss()
	case (latest.KillAt - h.KillAt).Abs() > time.Millisecond:
		h.extend(latest)
		h.order(order{Limits: &latest})
	}
}

func (h *holder) declareLoss() {
	if h.lose(now()) {
		h.order(order{Lost: true})
	}
}

func (h *holder) pass(r request) {
	// A lost lease also ends the caller's context, which asks for a drain. Look at the lease
	// first, so that this counts as a loss and the command gets one TERM.
	h.followLease()
	if r.unlessStopping && h.stopping() {
		return
	}
	if r.stop {
		h.stop(now()+guardsHeadStart, h.cmd.Grace)
	}
	h.order(order{Signal: r.signal, Stop: r.stop, AskedAt: r.at})
}

func (h *holder) order(o order) {
	select {
	case h.orders <- o:
	default:
	}
}

// outliveGuard ends a command whose guard has died, since nothing would stop it
// if this process died too.
func (h *holder) outliveGuard() Result {
	h.guard.killOrphans(h.group, h.cmd.Terminal)
	return Result{
		Started: h.group != 0,
		Status:  SignalStatus(syscall.SIGKILL),
		Lost:    h.lost || now() >= h.KillAt,
		Problem: "the guard process died, so the command was killed",
	}
}
