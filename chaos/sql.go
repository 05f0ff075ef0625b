package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// sqlServers is a primary and, while a promotion is being prepared, its replica.
type sqlServers struct {
	lone
	replica *testserver.Server
	pair    testserver.Pair

	replicaSpec func(primary *testserver.Server) testserver.Spec
	pairUp      func(ctx context.Context, primary, replica *testserver.Server) (testserver.Pair, error)
}

func startPostgres(ctx context.Context, _ func(history.Event)) (_ *store, err error) {
	const database = "postgres"
	q := &sqlServers{
		replicaSpec: func(primary *testserver.Server) testserver.Spec {
			return testserver.PostgresStandby(primary, testserver.Durable)
		},
		pairUp: func(_ context.Context, primary, replica *testserver.Server) (testserver.Pair, error) {
			return testserver.PostgresPair{Primary: primary, Standby: replica}, nil
		},
	}
	if q.server, err = testserver.Start(ctx, testserver.Postgres(testserver.Durable)); err != nil {
		return nil, err
	}
	dump := func(ctx context.Context, s scene) error {
		if err := testserver.DumpPostgres(ctx, q.server, database); err != nil {
			return err
		}
		return fallBehind(ctx, s)
	}
	restore := func(ctx context.Context, _ scene) error {
		// It drops the tables one by one, which can end in a deadlock with a worker.
		return persist(ctx, "restore the dump", func(ctx context.Context) error { return testserver.RestorePostgres(ctx, q.server, database) })
	}
	return q.store(func(addr string) string { return testserver.PostgresURL(addr, database) }, lossyFault("dump restored", dump, restore)), nil
}

func startMySQL(flavour func(testserver.Durability, ...string) testserver.Spec) starter {
	return func(ctx context.Context, _ func(history.Event)) (_ *store, err error) {
		serverID := 0
		nextSpec := func(*testserver.Server) testserver.Spec {
			serverID++
			return flavour(testserver.Durable, testserver.MySQLPrimaryFlag, fmt.Sprint("--server-id=", serverID))
		}
		q := &sqlServers{
			replicaSpec: nextSpec,
			pairUp: func(ctx context.Context, primary, replica *testserver.Server) (testserver.Pair, error) {
				return testserver.PairMySQLFromCopy(ctx, primary, replica)
			},
		}
		if q.server, err = testserver.Start(ctx, nextSpec(nil)); err != nil {
			return nil, err
		}
		return q.store(func(addr string) string { return testserver.MySQLURL(addr, "simba") }), nil
	}
}

func (q *sqlServers) store(url func(addr string) string, faults ...fault) *store {
	s := q.lone.store(url, append(faults, q.durableKill(), lossyFault("lagging replica promoted", q.addLaggingReplica, q.promote))...)
	s.close = func() error { return errors.Join(discard(q.server), discard(q.replica)) }
	return s
}

func (q *sqlServers) addLaggingReplica(ctx context.Context, s scene) (err error) {
	if q.replica, err = testserver.Start(ctx, q.replicaSpec(q.server)); err != nil {
		return err
	}
	if q.pair, err = q.pairUp(ctx, q.server, q.replica); err != nil {
		return err
	}
	if err := q.pair.Lag(ctx); err != nil {
		return err
	}
	return fallBehind(ctx, s)
}

// promote kills the primary first, since no client can make two writable ones safe.
func (q *sqlServers) promote(ctx context.Context, s scene) error {
	old := q.server
	if err := old.Kill(); err != nil {
		return err
	}
	q.server, q.replica = q.replica, nil
	s.moveTo(q.server.Addr())
	return errors.Join(q.pair.Promote(ctx), old.Close())
}
