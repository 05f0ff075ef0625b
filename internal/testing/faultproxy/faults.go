package faultproxy

import (
	"bytes"
	"time"
)

// Direction is a set of the ways that bytes go.
type Direction int

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	Both = ToServer | ToClient
)

type faults struct {
	refuse        bool
	held, dropped Direction
	delays        [Both]time.Duration

	dropReply, holdRequest *Trap

	writesToFreeze int
	frozen         chan struct{}
}

// Reset aborts every connection, on both sides. What they held is lost.
func (p *Proxy) Reset() {
	p.update(func() {
		for l := range p.links {
			l.abort()
		}
	})
}

// Refuse resets each new connection before it reaches the server. Those that are
// open go on.
func (p *Proxy) Refuse() { p.update(func() { p.faults.refuse = true }) }

// Delay makes bytes that are sent from now on take d, without limiting their rate.
func (p *Proxy) Delay(dir Direction, d time.Duration) {
	p.update(func() {
		p.faults.delays[dir&ToServer] = d
		p.faults.delays[dir&ToClient] = d
	})
}

// Hold keeps bytes back, and the news that a side has closed, until [Proxy.Heal].
// It applies to new connections too, and every socket stays open.
func (p *Proxy) Hold(dir Direction) { p.update(func() { p.faults.held |= dir }) }

// Drop is [Proxy.Hold], but the bytes are lost. A connection that has lost some
// carries no more in that direction, even after Heal.
func (p *Proxy) Drop(dir Direction) { p.update(func() { p.faults.dropped |= dir }) }

// FreezeAfter lets n more client writes through, over all connections, and then
// holds both directions, as if the client had been suspended. The channel is
// closed when that happens. n must be positive.
func (p *Proxy) FreezeAfter(n int) <-chan struct{} {
	frozen := make(chan struct{})
	p.update(func() { p.faults.writesToFreeze, p.faults.frozen = n, frozen })
	return frozen
}

// Heal ends every fault, disarms the traps, and delivers all that is held.
func (p *Proxy) Heal() {
	p.update(func() {
		p.faults = faults{}
		for l := range p.links {
			l.holding = nil
		}
	})
}

// Trap waits for one client write, and acts on that connection alone.
type Trap struct {
	proxy            *Proxy
	text             []byte
	caught, answered chan struct{}
}

// DropNextReply lets through the next client write that contains text, which may
// be empty, and loses all that the server then says on that connection.
func (p *Proxy) DropNextReply(text string) *Trap { return p.arm(&p.faults.dropReply, text) }

// HoldNextRequest keeps back the next client write that contains text, which may
// be empty, and all behind it on that connection, until [Trap.Deliver].
func (p *Proxy) HoldNextRequest(text string) *Trap { return p.arm(&p.faults.holdRequest, text) }

func (p *Proxy) arm(slot **Trap, text string) *Trap {
	t := &Trap{proxy: p, text: []byte(text), caught: make(chan struct{}), answered: make(chan struct{})}
	p.update(func() { *slot = t })
	return t
}

// spring takes the trap out of its slot if it waits for this write.
func spring(slot **Trap, write []byte) *Trap {
	t := *slot
	if t == nil || !bytes.Contains(write, t.text) {
		return nil
	}
	*slot = nil
	close(t.caught)
	return t
}

// Caught is closed once the write has reached the proxy.
func (t *Trap) Caught() <-chan struct{} { return t.caught }

// Answered is closed once the server, having been sent the write, says something
// on that connection or ends it.
func (t *Trap) Answered() <-chan struct{} { return t.answered }

// Deliver sends a caught request on, even if its client has gone.
func (t *Trap) Deliver() {
	t.proxy.update(func() {
		for l := range t.proxy.links {
			if l.holding == t {
				l.holding = nil
			}
		}
	})
}
