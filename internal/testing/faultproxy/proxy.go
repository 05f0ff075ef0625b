// Package faultproxy is a loopback TCP proxy whose faults are switched while it
// runs. It stands between a client and its store in tests and fault runs.
//
// It does only what a network can do to TCP: bytes never arrive out of order or
// after a gap. It knows no protocol, so a "write" is what one read of the socket
// gave, which on loopback is one write of a client that waits for each reply.
package faultproxy

import (
	"context"
	"net"
	"strings"
	"sync"
)

// Proxy forwards connections to one address. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	target  string
	rewrite *strings.Replacer
	links   map[*link]struct{}
	faults  faults
	stats   Stats
}

// Stats counts what has reached the proxy.
type Stats struct {
	// Connections counts those that were not refused, and Open those still there.
	Connections, Open int
	// Writes counts the clients' writes.
	Writes int
	// RoundTrips counts the clients' turns: writes with no reply between them,
	// on one connection, are one turn.
	RoundTrips int
}

// Start listens on a free loopback port and forwards to target, a host and port.
func Start(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Proxy{target: target, listener: listener, cancel: cancel, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(ctx, client.(*net.TCPConn)) })
		}
	})
	return p, nil
}

// Addr is the host and port for clients to dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Retarget sends new connections to another server, as when an address moves in a
// failover. Those that are open go on.
func (p *Proxy) Retarget(target string) { p.update(func() { p.target = target }) }

// Rewrite edits each of the server's writes from now on. It serves for servers that
// name one another, whose addresses must be replaced by those of their proxies.
func (p *Proxy) Rewrite(replacer *strings.Replacer) { p.update(func() { p.rewrite = replacer }) }

// Stats returns the counts since the start.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Open = len(p.links)
	return stats
}

// Close resets every connection, and waits for the proxy's goroutines.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.cancel()
	p.running.Wait()
	return err
}

// update changes the state, and wakes whatever waits on it.
func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}
