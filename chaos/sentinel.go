package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const sentinelCount = 3

type sentinel struct{ *testserver.RedisSentinel }

func startSentinel(ctx context.Context, record func(history.Event)) (*store, error) {
	servers, err := testserver.StartRedisSentinel(ctx, testserver.RedisSentinelConfig{Sentinels: sentinelCount, Settings: peerSettings})
	if err != nil {
		return nil, err
	}
	s := sentinel{servers}
	for _, each := range s.Sentinels {
		err = errors.Join(err, tell(ctx, each, "SENTINEL", "SET", testserver.RedisMaster, "auth-user", peerUser, "auth-pass", peerPassword))
	}
	if err = errors.Join(err, reign(s.reign).await(ctx)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	stopWatching := reign(s.reign).watch(ctx, record)
	return &store{
		addrs: addrsOf(slices.Concat(s.Sentinels, s.Servers)...),
		url: func(addrs []string) string {
			return "redis+sentinel://" + strings.Join(addrs[:sentinelCount], ",") + "/" + testserver.RedisMaster
		},
		disguise: disguiseRedis,
		faults: []fault{
			storeFault("primary freeze", s.onPrimary(func(_ context.Context, sc scene, primary *testserver.Server) error { return freeze(sc.hold, primary) })),
			storeFault("primary kill", s.onPrimary(func(ctx context.Context, sc scene, primary *testserver.Server) error {
				return crash(ctx, sc.hold, primary)
			})),
			storeFault("forced failover", s.onPrimary(s.forceFailover)),
			{name: "primary cut off with a worker", target: onNetwork, lossy: true, prepare: s.lag, inject: s.onPrimary(s.cutOff)},
		},
		close: func() error {
			stopWatching()
			return s.Close()
		},
	}, nil
}

// onPrimary makes a fault that lasts until the servers agree again.
func (s sentinel) onPrimary(inject func(context.Context, scene, *testserver.Server) error) step {
	return func(ctx context.Context, sc scene) error {
		primary, err := s.Primary(ctx)
		if err == nil {
			err = inject(ctx, sc, primary)
		}
		if err != nil {
			return err
		}
		return reign(s.reign).await(ctx)
	}
}

// forceFailover leaves the old primary taking writes, which it then forgets.
func (s sentinel) forceFailover(ctx context.Context, sc scene, _ *testserver.Server) error {
	defer sc.hold()
	return persist(ctx, "force a failover", func(ctx context.Context) error {
		return tell(ctx, s.Sentinels[0], "SENTINEL", "FAILOVER", testserver.RedisMaster)
	})
}

// lag starts over if the writes are slow to come, since Sentinel promotes no replica
// that had been out of touch for ten seconds when its primary went down.
func (s sentinel) lag(ctx context.Context, sc scene) error {
	const longestLag = 4 * time.Second
	return persist(ctx, "let the replicas fall behind", func(ctx context.Context) error {
		if err := errors.Join(awaitWrites(ctx, sc), reign(s.reign).await(ctx)); err != nil {
			return err
		}
		primary, err := s.Primary(ctx)
		if err != nil {
			return err
		}
		lagging, cancel := context.WithTimeout(ctx, longestLag)
		defer cancel()
		if err := errors.Join(stopReplication(lagging, primary), awaitWrites(lagging, sc)); err != nil {
			return errors.Join(err, admitPeers(context.WithoutCancel(ctx), primary))
		}
		return nil
	})
}

// cutOff splits the network with the primary and one worker on one side. It lasts until
// the other side has a new primary that grants, so no wait can outlast it.
func (s sentinel) cutOff(ctx context.Context, sc scene, primary *testserver.Server) error {
	toPrimary := slices.Index(sc.servers.addrs, primary.Addr())
	for _, n := range sc.nodes {
		for i, link := range n.links {
			if (n == sc.victim) != (i == toPrimary) {
				link.Hold(faultproxy.Both)
				defer link.Heal()
			}
		}
	}
	if err := refusePeers(ctx, primary); err != nil {
		return err
	}
	err := persist(ctx, "see Sentinel fail over", func(ctx context.Context) error {
		if named, err := s.Primary(ctx); err != nil || named == primary {
			return errors.Join(errors.New("it still names the old primary"), err)
		}
		return nil
	})
	if err == nil {
		err = awaitWrites(ctx, sc)
	}
	return errors.Join(err, admitPeers(ctx, primary))
}

var configEpoch = regexp.MustCompile(`config-epoch \d+`)

func (s sentinel) reign(ctx context.Context) (string, error) {
	primary, err := s.Primary(ctx)
	if err != nil {
		return "", err
	}
	var state string
	for _, each := range s.Sentinels {
		state, err = ask(ctx, each, "SENTINEL", "MASTER", testserver.RedisMaster)
		if err != nil || !strings.Contains(state, " flags master ") || !strings.Contains(state, fmt.Sprintf(" port %d ", primary.Port)) {
			return "", errors.Join(fmt.Errorf("a Sentinel says %s", state), err)
		}
	}
	runID, err := checkFollowing(ctx, primary, s.Servers...)
	return configEpoch.FindString(state) + " " + runID, err
}
