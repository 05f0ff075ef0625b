package zkconn

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// A handshake's reply is its length, the protocol version, the timeout in
// milliseconds, the session id, and a password.
const (
	timeoutOffset     = 8
	sessionOffset     = 12
	passwordOffset    = 20
	maxHandshakeBytes = 256
)

// Link is one TCP connection of a session.
type Link struct {
	// Began is when its dial began. The handshake renewed the session after that.
	Began time.Time

	conn        *Conn
	server      string
	socket      net.Conn
	reader      *bufio.Reader
	handshakeBy time.Time
	greeted     bool // only the reading goroutine uses it

	// conn.mu protects these.
	down bool
	err  error
}

// fail takes the link down, for the first reason given, or none if it is nil.
func (l *Link) fail(err error) {
	c := l.conn
	c.update(func() {
		if l.down {
			return
		}
		l.down = true
		if c.link == l {
			c.link = nil
		} else {
			c.failures++
			if errors.Is(storeurl.MarkBadCertificate(err), backend.ErrRefused) {
				c.refusals++
			}
		}
		if err != nil {
			l.err = fmt.Errorf("%s: %w", l.server, err)
			c.lastErr = l.err
		}
	})
	if l.socket != nil {
		l.socket.Close()
	}
}

func (l *Link) failure() error {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	return l.err
}

// readHandshake looks at the server's first reply before the driver does.
func (l *Link) readHandshake() error {
	if err := l.socket.SetReadDeadline(l.handshakeBy); err != nil {
		return err
	}
	reply, err := l.reader.Peek(4)
	if errors.Is(err, io.EOF) {
		return errors.New("it closed the connection; it may have no quorum, have too many clients, or expect TLS")
	}
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(reply)
	if size < passwordOffset || size > maxHandshakeBytes {
		return errors.New("its answer is not ZooKeeper's; check the port and the TLS settings")
	}
	if reply, err = l.reader.Peek(4 + int(size)); err != nil {
		return err
	}
	timeout := time.Duration(int32(binary.BigEndian.Uint32(reply[timeoutOffset:]))) * time.Millisecond
	id := int64(binary.BigEndian.Uint64(reply[sessionOffset:]))
	if id != 0 && timeout < 3*time.Millisecond {
		// The driver would panic, making a ticker from a third of it.
		return fmt.Errorf("it granted a session timeout of %v", timeout)
	}
	return l.adopt(id, timeout)
}

func (l *Link) adopt(id int64, timeout time.Duration) (err error) {
	c := l.conn
	c.update(func() {
		switch {
		case l.down:
			err = net.ErrClosed
		case id == 0 || c.id != 0 && c.id != id:
			err = errors.New("it says that the session has expired")
			c.end()
		default:
			if c.id == 0 || timeout < c.timeout {
				c.timeout = timeout
			}
			c.id, c.link, c.failures, c.refusals, c.lastErr = id, l, 0, 0, nil
		}
	})
	return err
}

// wire is the link as the driver sees it.
type wire struct {
	net.Conn
	link *Link
}

func (w wire) Read(p []byte) (n int, err error) {
	if !w.link.greeted {
		w.link.greeted = true
		err = w.link.readHandshake()
	}
	if err == nil {
		n, err = w.link.reader.Read(p)
	}
	if err != nil {
		w.link.fail(err)
	}
	return n, err
}

// Write leaves a failure for Read to report. The driver answers a request twice
// if its write fails, and can then block for good.
func (w wire) Write(request []byte) (int, error) {
	if _, err := w.Conn.Write(w.link.conn.watches.mark(request)); err != nil {
		w.link.fail(err)
	}
	return len(request), nil
}

func (w wire) Close() error {
	w.link.fail(nil)
	return nil
}
