package faultproxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// queueLength bounds the writes in transit each way; past it, the sender waits.
const queueLength = 256

// link is one proxied connection. The proxy's mutex guards what changes in it.
type link struct {
	proxy          *Proxy
	client, server *net.TCPConn
	aborted        chan struct{}

	lost       Direction
	midTurn    bool
	holding    *Trap
	unanswered []*Trap
}

// packet is one write or, with no data, the end of the stream.
type packet struct {
	data  []byte
	due   time.Time
	traps []*Trap
}

func (p *Proxy) serve(ctx context.Context, client *net.TCPConn) {
	l := p.connect(ctx, client)
	if l == nil {
		reset(client)
		return
	}
	defer context.AfterFunc(ctx, func() { p.update(l.abort) })()
	up, down := make(chan packet, queueLength), make(chan packet, queueLength)
	var pumps sync.WaitGroup
	pumps.Go(func() { l.receive(ToServer, l.client, up) })
	pumps.Go(func() { l.receive(ToClient, l.server, down) })
	pumps.Go(func() { l.send(ToServer, l.server, up) })
	pumps.Go(func() { l.send(ToClient, l.client, down) })
	pumps.Wait()
	l.client.Close()
	l.server.Close()
	p.update(func() {
		l.noteAnswer()
		delete(p.links, l)
	})
}

func (p *Proxy) connect(ctx context.Context, client *net.TCPConn) (l *link) {
	var refuse bool
	var target string
	p.update(func() { refuse, target = p.faults.refuse, p.target })
	if refuse {
		return nil
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return nil
	}
	p.update(func() {
		if p.faults.refuse { // It began during the dial.
			server.Close()
			return
		}
		l = &link{proxy: p, client: client, server: server.(*net.TCPConn), aborted: make(chan struct{})}
		p.links[l] = struct{}{}
		p.stats.Connections++
	})
	return l
}

func (l *link) receive(dir Direction, from net.Conn, queue chan<- packet) {
	defer close(queue)
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if pk, keep := l.admit(dir, bytes.Clone(buffer[:n])); keep {
			queue <- pk
		}
		if err != nil {
			return
		}
	}
}

// admit counts what has arrived, and decides its fate.
func (l *link) admit(dir Direction, data []byte) (pk packet, keep bool) {
	l.proxy.update(func() {
		f := &l.proxy.faults
		pk = packet{data: data, due: time.Now().Add(f.delays[dir])}
		if dir == ToClient {
			l.noteAnswer()
			if l.proxy.rewrite != nil {
				pk.data = []byte(l.proxy.rewrite.Replace(string(data)))
			}
		} else if len(data) > 0 {
			l.noteRequest(&pk)
		}
		if len(data) > 0 {
			l.lost |= f.dropped & dir
		}
		keep = len(data) == 0 || l.lost&dir == 0
	})
	return pk, keep
}

func (l *link) noteRequest(pk *packet) {
	f, stats := &l.proxy.faults, &l.proxy.stats
	stats.Writes++
	if !l.midTurn {
		stats.RoundTrips++
	}
	l.midTurn = true
	if t := spring(&f.dropReply, pk.data); t != nil {
		l.lost |= ToClient
		pk.traps = append(pk.traps, t)
	}
	if t := spring(&f.holdRequest, pk.data); t != nil {
		l.holding = t
		pk.traps = append(pk.traps, t)
	}
}

func (l *link) noteAnswer() {
	l.midTurn = false
	for _, t := range l.unanswered {
		close(t.answered)
	}
	l.unanswered = nil
}

// send goes on after a failed write, so that the other side can finish.
func (l *link) send(dir Direction, to *net.TCPConn, queue <-chan packet) {
	for pk := range queue {
		if wait := time.Until(pk.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-l.aborted:
			}
		}
		l.awaitPassage(dir, pk)
		if len(pk.data) == 0 {
			_ = to.CloseWrite()
		} else {
			_, _ = to.Write(pk.data)
		}
	}
}

func (l *link) awaitPassage(dir Direction, pk packet) {
	l.proxy.update(func() {
		f := &l.proxy.faults
		for !l.isAborted() && ((f.held|f.dropped)&dir != 0 || dir == ToServer && l.holding != nil) {
			l.proxy.changed.Wait()
		}
		l.unanswered = append(l.unanswered, pk.traps...)
		if dir == ToServer && len(pk.data) > 0 && f.writesToFreeze > 0 {
			if f.writesToFreeze--; f.writesToFreeze == 0 {
				f.held = Both
				close(f.frozen)
			}
		}
	})
}

func (l *link) isAborted() bool {
	select {
	case <-l.aborted:
		return true
	default:
		return false
	}
}

func (l *link) abort() {
	if !l.isAborted() {
		close(l.aborted)
		reset(l.client)
		reset(l.server)
	}
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	conn.Close()
}
