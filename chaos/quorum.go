package main

import (
	"context"
	"errors"

	"github.com/simba-go/simba/internal/testing/testserver"
)

// quorum is three servers that elect a leader.
type quorum interface {
	Leader(ctx context.Context) (int, error)
	Isolate(server int)
	Heal()
	Restart(ctx context.Context) error
}

const quorumSize = 3

func onLeader(q quorum, inject func(ctx context.Context, s scene, leader int) error) step {
	return func(ctx context.Context, s scene) error {
		search, cancel := context.WithTimeout(ctx, serverPatience)
		defer cancel()
		leader, err := q.Leader(search)
		if err != nil {
			return err
		}
		return inject(ctx, s, leader)
	}
}

// cutOff takes the server that comes so many after the leader.
func cutOff(q quorum, afterLeader int) step {
	return onLeader(q, func(_ context.Context, s scene, leader int) error {
		q.Isolate((leader + afterLeader) % quorumSize)
		defer q.Heal()
		s.hold()
		return nil
	})
}

func crashAll(ctx context.Context, hold func(), q quorum, servers []*testserver.Server) (err error) {
	for _, server := range servers {
		err = errors.Join(err, server.Kill())
	}
	hold()
	return errors.Join(err, q.Restart(ctx))
}
