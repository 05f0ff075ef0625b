package httpserve

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var quiet = slog.New(slog.DiscardHandler)

// pipes is a listener in memory, so that timeouts pass in virtual time.
type pipes struct {
	net.Listener
	accepted chan net.Conn
	closing  sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Close() error {
	p.closing.Do(func() { close(p.accepted) })
	return nil
}

// connect serves until stop, which gives what Serve returned, and sends a request.
func connect(t *testing.T, handler http.HandlerFunc, request string) (conn net.Conn, stop func() error) {
	listener := &pipes{accepted: make(chan net.Conn)}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- (&Server{listener}).Serve(ctx, handler, quiet) }()
	stop = sync.OnceValue(func() error { cancel(); return <-served })
	conn, theirs := net.Pipe()
	t.Cleanup(func() { conn.Close(); _ = stop() })
	listener.accepted <- theirs
	go func() { _, _ = io.WriteString(conn, request) }()
	return conn, stop
}

const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestStalledClientIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		request string
		after   time.Duration
	}{
		"silent":     {"", readTimeout},
		"in headers": {"GET / HTTP/1.1\r\n", readTimeout},
		"in a body":  {"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx", readTimeout},
		"idle":       {get, idleTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				conn, _ := connect(t, http.NotFound, c.request)
				if _, err := io.ReadAll(conn); err != nil || time.Since(began).Truncate(time.Second) != c.after {
					t.Errorf("the connection ended after %v with %v, want %v", time.Since(began), err, c.after)
				}
			})
		})
	}
}

func TestClientThatDoesNotReadIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, written := time.Now(), make(chan error)
		connect(t, func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 1<<20))
			written <- err
		}, get)
		if err := <-written; err == nil || time.Since(began) != writeTimeout {
			t.Errorf("the write ended after %v with %v", time.Since(began), err)
		}
	})
}

func TestLargeHeadersAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := connect(t, http.NotFound, "GET / HTTP/1.1\r\nHost: a\r\nX: "+strings.Repeat("x", 2*maxHeaderBytes)+"\r\n\r\n")
		if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 431") {
			t.Errorf("the answer is %q", answer)
		}
	})
}

func TestRequestUnderWayGetsASecondToFinish(t *testing.T) {
	for takes, answered := range map[time.Duration]bool{drainTimeout / 2: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			conn, stop := connect(t, func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-time.After(takes):
					fmt.Fprint(w, "done")
				case <-r.Context().Done():
				}
			}, get)
			answer := make(chan []byte)
			go func() { all, _ := io.ReadAll(conn); answer <- all }()
			synctest.Wait()
			began := time.Now()
			if err := stop(); err != nil || time.Since(began) > drainTimeout {
				t.Errorf("Serve returned %v after %v", err, time.Since(began))
			}
			if got := <-answer; strings.HasSuffix(string(got), "done") != answered {
				t.Errorf("a request of %v got %q", takes, got)
			}
		})
	}
}

func TestListenServeAndClose(t *testing.T) {
	server, err := Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	address := server.Addr().String()
	if _, err := Listen(t.Context(), address); err == nil || !strings.Contains(err.Error(), address) {
		t.Errorf("listening twice gave %v", err)
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(t.Context(), http.NotFoundHandler(), quiet) }()
	response, err := http.Get("http://" + address)
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusNotFound {
		t.Errorf("the status is %s", response.Status)
	}
	if server.Close(); <-served == nil {
		t.Error("Serve did not report that it can accept no more")
	}
}
