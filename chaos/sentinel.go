package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testserver"
)

const sentinelCaveat = `Redis under Sentinel can lose acknowledged writes in a failover. Across one it cannot
promise exclusion, rising tokens, single ticks, kept checkpoints or an exact counter.
Such breaches are listed as excused. Between failovers they fail the run, and recovery
and the absence of orphans are demanded throughout.`

type sentinel struct{ *testserver.RedisSentinel }

func startSentinel(ctx context.Context, record func(history.Event)) (*store, error) {
	servers, err := testserver.StartRedisSentinel(ctx, testserver.RedisSentinelConfig{Settings: []string{"appendonly yes"}})
	if err != nil {
		return nil, err
	}
	s := sentinel{servers}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watch(watching, record) })
	return &store{
		addrs:    addrsOf(append([]*testserver.Server{s.Sentinels[0]}, s.Servers...)...),
		url:      func(addrs []string) string { return "redis+sentinel://" + addrs[0] + "/" + testserver.RedisMaster },
		sentinel: s.Sentinels[0].Addr(),
		master:   testserver.RedisMaster,
		faults: []fault{
			s.onPrimary("primary freeze", func(_ context.Context, hold func(), primary *testserver.Server) error { return freeze(hold, primary) }),
			s.onPrimary("primary kill", crash),
			s.onPrimary("forced failover", s.forceFailover),
		},
		caveat: sentinelCaveat,
		close: func() error {
			stop()
			watcher.Wait()
			return s.Close()
		},
	}, nil
}

// onPrimary makes a fault that lasts until the servers agree again.
func (s sentinel) onPrimary(name string, inject func(context.Context, func(), *testserver.Server) error) fault {
	return storeFault(name, func(ctx context.Context, hold func()) error {
		primary, err := s.Primary(ctx)
		if err != nil {
			return err
		}
		if err := inject(ctx, hold, primary); err != nil {
			return err
		}
		if !await(ctx, serverPatience, func() bool { return s.settledEpoch(ctx) != "" }) {
			return errors.New("the servers did not agree on a primary again")
		}
		return nil
	})
}

// forceFailover leaves the old primary taking writes, which it then forgets.
func (s sentinel) forceFailover(ctx context.Context, hold func(), _ *testserver.Server) (err error) {
	await(ctx, serverPatience, func() bool {
		_, err = testserver.RedisDo(ctx, s.Sentinels[0], "SENTINEL", "FAILOVER", testserver.RedisMaster)
		return err == nil
	})
	hold()
	return err
}

var configEpoch = regexp.MustCompile(`config-epoch \d+`)

// settledEpoch is empty unless the Sentinel's primary is one, and all others follow it.
func (s sentinel) settledEpoch(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	state, err := testserver.RedisDo(ctx, s.Sentinels[0], "SENTINEL", "MASTER", testserver.RedisMaster)
	if err != nil || !strings.Contains(fmt.Sprint(state), " flags master ") {
		return ""
	}
	primary, err := s.Primary(ctx)
	if err != nil {
		return ""
	}
	for _, server := range s.Servers {
		want := fmt.Sprintf("[slave %s %d connected ", testserver.Host, primary.Port)
		if server == primary {
			want = "[master "
		}
		if role, err := testserver.RedisDo(ctx, server, "ROLE"); err != nil || !strings.HasPrefix(fmt.Sprint(role), want) {
			return ""
		}
	}
	return configEpoch.FindString(fmt.Sprint(state))
}

// watch records the times at which writes may be lost. It goes by what the servers
// say, since a stall of the host can cause a failover that nobody planned.
func (s sentinel) watch(ctx context.Context, record func(history.Event)) {
	epoch, settledAt, unsettled := s.settledEpoch(ctx), history.Now(), false
	for sleep(ctx, 250*time.Millisecond) {
		asked := history.Now()
		current := s.settledEpoch(ctx)
		if current == "" {
			unsettled = unsettled || ctx.Err() == nil
			continue
		}
		if unsettled || current != epoch {
			record(history.Event{Kind: history.Forgetful, Since: settledAt})
		}
		epoch, settledAt, unsettled = current, asked, false
	}
	if unsettled {
		record(history.Event{Kind: history.Forgetful, Since: settledAt})
	}
}
