package zkconn

import (
	"bufio"
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"time"
)

const (
	minAttempt      = time.Second
	maxFirstAttempt = 3 * time.Second
	firstPause      = 20 * time.Millisecond
	maxPause        = 250 * time.Millisecond
)

// hosts gives the driver the servers in turn. The driver would rest a whole second after
// each pass, which can cost a term; this rests briefly. Only the driver's own
// goroutine calls it.
type hosts struct {
	life    context.Context
	servers []string
	next    int
	tried   int
	pause   time.Duration
}

func (h *hosts) Init(servers []string) error {
	h.servers = servers
	return nil
}

func (h *hosts) Len() int { return len(h.servers) }

// Next reports a finished pass only when the session is over, since that is where
// the driver fails its queued requests and looks whether it has been closed.
func (h *hosts) Next() (server string, passed bool) {
	if h.tried >= len(h.servers) {
		h.tried, h.pause = 0, min(max(2*h.pause, firstPause), maxPause)
		select {
		case <-time.After(h.pause/2 + rand.N(h.pause/2)):
		case <-h.life.Done():
		}
	}
	h.tried++
	h.next = (h.next + 1) % len(h.servers)
	return h.servers[h.next], h.life.Err() != nil
}

func (h *hosts) Connected() { h.tried, h.pause = 1, 0 }

// dial refuses once the session is over, or the driver would open another.
func (c *Conn) dial(network, server string, _ time.Duration) (net.Conn, error) {
	link := &Link{Began: time.Now(), conn: c, server: server}
	link.handshakeBy = link.Began.Add(c.attemptLimit())
	ctx, cancel := context.WithDeadline(c.life, link.handshakeBy)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if c.cfg.TLS != nil {
		dial = (&tls.Dialer{Config: c.cfg.TLS}).DialContext
	}
	socket, err := dial(ctx, network, server)
	if err != nil {
		link.fail(err)
		return nil, err
	}
	link.socket, link.reader = socket, bufio.NewReaderSize(socket, 16<<10)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.life.Err(); err != nil {
		socket.Close()
		return nil, err
	}
	c.socket = link
	return wire{socket, link}, nil
}

// attemptLimit keeps one silent server from using up the time for the others.
func (c *Conn) attemptLimit() time.Duration {
	limit := c.Timeout() / 2
	if limit == 0 {
		limit = c.cfg.ConnectionTimeout
		if c.hosts.Len() > 1 {
			// A client gives up on opening a session after half its timeout.
			limit = min(limit, c.opts.SessionTimeout/2, maxFirstAttempt*time.Duration(c.hosts.Len()))
		}
	}
	return min(max(limit/time.Duration(c.hosts.Len()), minAttempt), c.cfg.ConnectionTimeout)
}
