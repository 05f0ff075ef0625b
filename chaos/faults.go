package main

import (
	"context"
	"time"

	"github.com/simba-go/simba/internal/faultproxy"
)

// target is what a fault acts on. Faults on one target never overlap.
type target int

const (
	onProcess target = iota
	onLinks
	onStore
)

type fault struct {
	name   string
	target target
	// inject causes the fault, calls hold, and ends the fault.
	inject func(ctx context.Context, victim *node, hold func()) error
}

// Crashes and pauses are what leases are for, so they are dealt twice.
var processFaults = []fault{sigkill, sigkill, sigstop, sigstop, sigterm}

var sigkill = fault{"SIGKILL", onProcess, func(ctx context.Context, victim *node, hold func()) error {
	victim.kill()
	hold()
	return victim.start(ctx)
}}

var sigstop = fault{"SIGSTOP", onProcess, func(_ context.Context, victim *node, hold func()) error {
	victim.signal(sigStop)
	hold()
	victim.signal(sigCont)
	return nil
}}

var sigterm = fault{"SIGTERM", onProcess, func(ctx context.Context, victim *node, hold func()) error {
	victim.terminate(ctx)
	hold()
	return victim.start(ctx)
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
	return fault{name, onLinks, func(_ context.Context, victim *node, hold func()) error {
		for _, link := range victim.links {
			cause(link)
			defer link.Heal()
		}
		hold()
		return nil
	}}
}

func storeFault(name string, inject func(ctx context.Context, hold func()) error) fault {
	return fault{name, onStore, func(ctx context.Context, _ *node, hold func()) error { return inject(ctx, hold) }}
}
