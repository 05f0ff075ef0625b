package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// EtcdCluster is three members, which reach one another through proxies so that one can be cut off.
type EtcdCluster struct {
	// Servers may be stopped and restarted. A restart waits for a quorum, so use
	// [EtcdCluster.Restart] if there is none.
	Servers []*Server

	peerURLs [ensembleSize]string
	closers  []io.Closer

	mu     sync.Mutex
	cutOff string // the peer URL of the member that is cut off, if one is
	// wiring ends when a member is cut off, and all streams with it. The other members dial again.
	wiring context.Context
	rewire context.CancelFunc
	// carrying counts the requests that are on that wiring.
	carrying sync.WaitGroup
}

// StartEtcdCluster returns once all three members serve. The context limits that, not their life.
// The flags are as for [Etcd].
func StartEtcdCluster(ctx context.Context, flags ...string) (*EtcdCluster, error) {
	c := &EtcdCluster{Servers: make([]*Server, ensembleSize)}
	c.wiring, c.rewire = context.WithCancel(context.Background())
	var listeners [ensembleSize]net.Listener
	var members []string
	for i := range ensembleSize {
		listener, err := net.Listen("tcp", address(0))
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		listeners[i], c.peerURLs[i], c.closers = listener, "http://"+listener.Addr().String(), append(c.closers, listener)
		members = append(members, fmt.Sprintf("m%d=%s", i, c.peerURLs[i]))
	}
	err := together(func(i int) (err error) {
		spec := etcdSpec(fmt.Sprint("m", i), func(*Server) []string {
			return append([]string{"--initial-advertise-peer-urls", c.peerURLs[i], "--initial-cluster", strings.Join(members, ",")}, flags...)
		})
		spec.Prepare = func(_ context.Context, s *Server) error {
			c.proxy(listeners[i], c.peerURLs[i], address(s.Ports[1]))
			return nil
		}
		c.Servers[i], err = Start(ctx, spec)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *EtcdCluster) proxy(listener net.Listener, peerURL, target string) {
	quiet := log.New(io.Discard, "", 0)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target})
	forward.FlushInterval, forward.ErrorLog, forward.Transport = -1, quiet, &http.Transport{DisableKeepAlives: true}
	// A member takes some statuses for its peer's last word, so a failure must look like the network's.
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: startLimit, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		cutOff, wiring := c.cutOff, c.wiring
		c.carrying.Add(1)
		defer c.carrying.Done()
		c.mu.Unlock()
		if cutOff != "" && (cutOff == peerURL || cutOff == r.Header.Get("X-PeerURLs")) {
			panic(http.ErrAbortHandler)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(wiring, cancel)()
		forward.ServeHTTP(w, r.WithContext(ctx))
	})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closers = append(c.closers, server)
	go server.Serve(listener) //nolint:errcheck // It ends when it is closed.
}

// Endpoints lists the members' addresses for clients.
func (c *EtcdCluster) Endpoints() (addrs []string) {
	for _, s := range c.Servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// Leader waits for a member that says that it leads, and returns its index.
func (c *EtcdCluster) Leader(ctx context.Context) (int, error) {
	for {
		for i, s := range c.Servers {
			if EtcdLeads(ctx, s) {
				return i, nil
			}
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("the cluster has no leader: %w", ctx.Err())
		case <-time.After(probeInterval):
		}
	}
}

// Isolate stops Raft's traffic to and from a member until [EtcdCluster.Heal]. Its clients still reach it.
func (c *EtcdCluster) Isolate(member int) { c.cut(c.peerURLs[member]) }

// Heal undoes [EtcdCluster.Isolate].
func (c *EtcdCluster) Heal() { c.cut("") }

func (c *EtcdCluster) cut(peerURL string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cutOff = peerURL; peerURL != "" {
		c.rewire()
		c.carrying.Wait()
		c.wiring, c.rewire = context.WithCancel(context.Background())
	}
}

// Restart kills all the members, up or not, starts them at once, and waits until they serve.
func (c *EtcdCluster) Restart(ctx context.Context) error {
	return together(func(i int) error { return errors.Join(c.Servers[i].Kill(), c.Servers[i].Restart(ctx)) })
}

// Close stops the members and removes all that they had.
func (c *EtcdCluster) Close() error {
	defer c.rewire()
	return closeEnsemble(c.Servers, c.closers)
}
