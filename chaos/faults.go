package main

import (
	"context"
	"time"

	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// target is what a fault acts on. Faults on one target never overlap.
type target int

const (
	onProcess target = iota
	onLinks
	onStore
	// onNetwork is the store and every worker's links at once.
	onNetwork
)

type fault struct {
	name   string
	target target
	// lossy says that it is meant to lose writes that the store acknowledged.
	lossy bool
	// prepare, if set, runs before the fault's round, so that the round's other faults
	// meet what inject does.
	prepare step
	// inject causes the fault and ends it.
	inject step
}

type step func(context.Context, scene) error

func (f fault) ofStore() bool { return f.target == onStore || f.target == onNetwork }

// Crashes and pauses are what leases are for, so they are dealt twice.
var processFaults = []fault{sigkill, sigkill, sigstop, sigstop, sigterm}

var sigkill = fault{name: "SIGKILL", target: onProcess, inject: func(ctx context.Context, s scene) error {
	s.victim.kill()
	s.hold()
	return s.victim.start(ctx)
}}

var sigstop = fault{name: "SIGSTOP", target: onProcess, inject: func(_ context.Context, s scene) error {
	s.victim.signal(sigStop)
	s.hold()
	s.victim.signal(sigCont)
	return nil
}}

var sigterm = fault{name: "SIGTERM", target: onProcess, inject: func(ctx context.Context, s scene) error {
	s.victim.terminate(ctx)
	s.hold()
	return s.victim.start(ctx)
}}

func linkFaults(lease time.Duration) []fault {
	type proxy = faultproxy.Proxy
	return []fault{
		linkFault("reset", (*proxy).Reset),
		linkFault("reset and refuse", func(p *proxy) { p.Refuse(); p.Reset() }),
		linkFault("delay", func(p *proxy) { p.Delay(faultproxy.Both, lease/8) }),
		linkFault("silence to the store", func(p *proxy) { p.Hold(faultproxy.ToServer) }),
		linkFault("silence from the store", func(p *proxy) { p.Hold(faultproxy.ToClient) }),
		linkFault("silence both ways", func(p *proxy) { p.Hold(faultproxy.Both) }),
		linkFault("dead connections", func(p *proxy) { p.Drop(faultproxy.Both) }),
		linkFault("dropped reply", func(p *proxy) { p.DropNextReply("") }),
		linkFault("late request", func(p *proxy) { p.HoldNextRequest("") }),
	}
}

func linkFault(name string, cause func(*faultproxy.Proxy)) fault {
	return fault{name: name, target: onLinks, inject: func(_ context.Context, s scene) error {
		for _, link := range s.victim.links {
			cause(link)
			defer link.Heal()
		}
		s.hold()
		return nil
	}}
}

func storeFault(name string, inject step) fault {
	return fault{name: name, target: onStore, inject: inject}
}

// lossyFault should be over as soon as it can: behind a long outage every term has
// ended anyway, and a store that grants at once would pass.
func lossyFault(name string, prepare, inject step) fault {
	return fault{name: name, target: onStore, lossy: true, prepare: prepare, inject: inject}
}
