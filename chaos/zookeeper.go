package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// ensemble is the servers in use and, while a rebuild is being prepared, the next ones.
type ensemble struct {
	*testserver.ZooKeeperEnsemble
	next         *testserver.ZooKeeperEnsemble
	highestEpoch int
}

func startEnsemble(ctx context.Context, epoch int) (*testserver.ZooKeeperEnsemble, error) {
	return testserver.StartZooKeeperEnsemble(ctx, testserver.ZooKeeperOptions{Tick: 200 * time.Millisecond, Epoch: epoch})
}

func startZooKeeper(ctx context.Context, _ func(history.Event)) (*store, error) {
	servers, err := startEnsemble(ctx, 0)
	if err != nil {
		return nil, err
	}
	e := &ensemble{ZooKeeperEnsemble: servers}
	return &store{
		addrs: addrsOf(e.Servers...),
		url:   func(addrs []string) string { return "zookeeper://" + strings.Join(addrs, ",") + "/simba" },
		faults: []fault{
			storeFault("ensemble freeze", func(_ context.Context, s scene) error { return freeze(s.hold, e.Servers...) }),
			storeFault("ensemble kill", func(ctx context.Context, s scene) error { return crashAll(ctx, s.hold, e, e.Servers) }),
			storeFault("leader kill", onLeader(e, func(ctx context.Context, s scene, leader int) error {
				return crash(ctx, s.hold, e.Servers[leader])
			})),
			storeFault("follower cut off", cutOff(e, 1)),
			lossyFault("ensemble rebuilt", e.startNext(func() int { return 0 }), e.rebuild),
			// Servers refuse a client that has seen later transactions, and otherwise tell it at
			// once that its session has expired.
			lossyFault("ensemble rebuilt in a later epoch", e.startNext(e.laterEpoch), e.rebuild),
		},
		close: func() (err error) {
			if e.next != nil {
				err = e.next.Close()
			}
			return errors.Join(err, e.Close())
		},
	}, nil
}

// startNext runs ahead of the rebuild, since every term would end while Java starts.
func (e *ensemble) startNext(epoch func() int) step {
	return func(ctx context.Context, s scene) (err error) {
		if e.next, err = startEnsemble(ctx, epoch()); err != nil {
			return err
		}
		return awaitWrites(ctx, s)
	}
}

func (e *ensemble) laterEpoch() int {
	const moreThanAnyRunElects = 10_000
	e.highestEpoch += moreThanAnyRunElects
	return e.highestEpoch
}

func (e *ensemble) rebuild(ctx context.Context, s scene) error {
	return s.amongSurvivors(ctx, func() error {
		err := e.Close()
		// No term of the old ensemble is valid a lease from now, and the new one may grant
		// none before. One that it did would be judged by the old one's tokens, and fail.
		s.beginEra(history.Now() + s.lease - time.Millisecond)
		e.ZooKeeperEnsemble, e.next = e.next, nil
		s.moveTo(addrsOf(e.Servers...)...)
		return err
	})
}
