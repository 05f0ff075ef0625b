package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	ensembleSize = 3
	// peerPatience is how long a follower that hears nothing from its leader goes on serving.
	peerPatience = 20 * time.Second
	// joinPatience is how long a new leader waits for followers before it votes again.
	joinPatience = 5 * time.Second
)

// ZooKeeperEnsemble is three servers, whose followers reach their leader through
// relays so that one can be cut off.
type ZooKeeperEnsemble struct {
	// Servers may be stopped and restarted. A restart waits for a quorum, so use
	// [ZooKeeperEnsemble.Restart] if there is none.
	Servers []*Server

	links   [ensembleSize][ensembleSize]*relay // from, to
	closers []io.Closer
}

// StartZooKeeperEnsemble returns once all three servers serve. The context limits
// that, not their life.
func StartZooKeeperEnsemble(ctx context.Context, opts ZooKeeperOptions) (*ZooKeeperEnsemble, error) {
	e := &ZooKeeperEnsemble{Servers: make([]*Server, ensembleSize)}
	settings, err := e.wire(opts)
	if err == nil {
		err = together(func(i int) (err error) {
			e.Servers[i], err = Start(ctx, zooKeeperSpec(opts, i+1, settings[i]))
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// wire gives each server its own view of its peers' addresses.
func (e *ZooKeeperEnsemble) wire(opts ZooKeeperOptions) (settings [ensembleSize]string, err error) {
	for to := range ensembleSize {
		var ports [2]int // for followers, and for votes
		for i := range ports {
			var claim io.Closer
			if ports[i], claim, err = reservePort(); err != nil {
				return settings, err
			}
			e.closers = append(e.closers, claim)
		}
		settings[to] += fmt.Sprintf("initLimit=%d\nsyncLimit=%d\n", max(joinPatience/opts.tick(), 2), max(peerPatience/opts.tick(), 2))
		for from := range ensembleSize {
			addr := address(ports[0])
			if from != to {
				link, err := startRelay(addr)
				if err != nil {
					return settings, err
				}
				e.links[from][to], e.closers, addr = link, append(e.closers, link), link.listener.Addr().String()
			}
			settings[from] += fmt.Sprintf("server.%d=%s:%d\n", to+1, addr, ports[1])
		}
	}
	return settings, nil
}

func together(do func(i int) error) error {
	var errs [ensembleSize]error
	var wg sync.WaitGroup
	for i := range ensembleSize {
		wg.Go(func() { errs[i] = do(i) })
	}
	wg.Wait()
	return errors.Join(errs[:]...)
}

// ConnectString lists the servers' addresses, with commas between.
func (e *ZooKeeperEnsemble) ConnectString() string {
	var addrs []string
	for _, s := range e.Servers {
		addrs = append(addrs, s.Addr())
	}
	return strings.Join(addrs, ",")
}

// Leader waits for a server that says that it leads, and returns its index.
func (e *ZooKeeperEnsemble) Leader(ctx context.Context) (int, error) {
	for {
		for i, s := range e.Servers {
			if state, _ := ZooKeeperStat(ctx, s, "zk_server_state"); state == "leader" {
				return i, nil
			}
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("the ensemble has no leader: %w", ctx.Err())
		case <-time.After(probeInterval):
		}
	}
}

// Isolate silences the traffic between a server and its leader or followers until
// [ZooKeeperEnsemble.Heal]. Its clients still reach it, and it answers their reads
// and pings for 20 s more. Votes still pass.
func (e *ZooKeeperEnsemble) Isolate(server int) {
	for peer := range ensembleSize {
		if peer != server {
			e.links[server][peer].hold()
			e.links[peer][server].hold()
		}
	}
}

// Heal undoes [ZooKeeperEnsemble.Isolate].
func (e *ZooKeeperEnsemble) Heal() {
	for _, row := range e.links {
		for _, link := range row {
			if link != nil {
				link.heal()
			}
		}
	}
}

// Restart restarts all the servers at once, up or not, and waits until they serve.
func (e *ZooKeeperEnsemble) Restart(ctx context.Context) error {
	return together(func(i int) error { return e.Servers[i].Restart(ctx) })
}

// Close stops the servers and removes all that they had.
func (e *ZooKeeperEnsemble) Close() error { return closeEnsemble(e.Servers, e.closers) }

func closeEnsemble(servers []*Server, closers []io.Closer) error {
	err := together(func(i int) error {
		if servers[i] == nil {
			return nil
		}
		return errors.Join(servers[i].Kill(), servers[i].Close())
	})
	for _, closer := range closers {
		closer.Close()
	}
	return err
}
