package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// Replicas and Sentinels log in as peerUser. Taking its rights away cuts a server
// off from them, and leaves it to the workers.
const peerUser, peerPassword = "peer", "peer-password"

var peerSettings = []string{
	"user " + peerUser + " on >" + peerPassword + " ~* &* +@all", "masteruser " + peerUser, "masterauth " + peerPassword,
}

// stopReplication keeps a primary's further writes from its replicas, until [admitPeers] or a restart.
func stopReplication(ctx context.Context, primary *testserver.Server) error {
	return errors.Join(tell(ctx, primary, "ACL", "SETUSER", peerUser, "-psync", "-sync"), tell(ctx, primary, "CLIENT", "KILL", "TYPE", "replica"))
}

func refusePeers(ctx context.Context, server *testserver.Server) error {
	return tell(ctx, server, "ACL", "SETUSER", peerUser, "-@all")
}

func admitPeers(ctx context.Context, server *testserver.Server) error {
	return tell(ctx, server, "ACL", "SETUSER", peerUser, "+@all")
}

// disguiseRedis covers each way in which Sentinel and Cluster write a server's address.
func disguiseRedis(servers, proxies []string) (*strings.Replacer, error) {
	var pairs []string
	for i, server := range servers {
		host, port, _ := net.SplitHostPort(server)
		_, proxyPort, _ := net.SplitHostPort(proxies[i])
		if len(port) != len(proxyPort) {
			return nil, fmt.Errorf("port %s cannot stand for %s in a reply, whose length is fixed", proxyPort, port)
		}
		length := fmt.Sprintf("\r\n$%d\r\n", len(port))
		for _, before := range []string{host + ":", host + " ", host + "\r\n:", host + length, "port\r\n:", "port" + length, "port:"} {
			pairs = append(pairs, before+port, before+proxyPort)
		}
	}
	return strings.NewReplacer(pairs...), nil
}

// reign names the primaries and their processes. It fails unless all servers agree on
// them, and all replicas follow.
type reign func(context.Context) (string, error)

func (r reign) await(ctx context.Context) error {
	return persist(ctx, "see the servers agree on a primary", func(ctx context.Context) error {
		_, err := r.look(ctx)
		return err
	})
}

func (r reign) look(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return r(ctx)
}

// watch records each change of primary as a time at which writes may be lost, until
// stop is called. It goes by what the servers say, since a freeze or a stall of the
// host may or may not cause a failover.
func (r reign) watch(ctx context.Context, record func(history.Event)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		settledAt, unsettled := history.Now(), false
		last, _ := r.look(ctx)
		for sleep(ctx, 250*time.Millisecond) {
			asked := history.Now()
			current, err := r.look(ctx)
			if err != nil {
				unsettled = unsettled || ctx.Err() == nil
				continue
			}
			if current != last {
				record(history.Event{Kind: history.Forgetful, Since: settledAt})
			}
			last, settledAt, unsettled = current, asked, false
		}
		if unsettled {
			record(history.Event{Kind: history.Forgetful, Since: settledAt})
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// checkFollowing returns the primary's run id, if the replicas are in step with it.
func checkFollowing(ctx context.Context, primary *testserver.Server, servers ...*testserver.Server) (string, error) {
	for _, server := range servers {
		want := fmt.Sprintf("[slave %s %d connected ", testserver.Host, primary.Port)
		if server == primary {
			want = "[master "
		}
		if role, err := ask(ctx, server, "ROLE"); err != nil || !strings.HasPrefix(role, want) {
			return "", errors.Join(fmt.Errorf("the role of %s is %s", server.Addr(), role), err)
		}
	}
	return infoField(ctx, primary, "run_id")
}
