package testserver

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// PostgresStandby is an asynchronous standby of a running [Postgres], made from a
// copy of its files. Control it with a [PostgresPair].
func PostgresStandby(primary *Server, durability Durability, settings ...string) Spec {
	spec := Postgres(durability, append([]string{"wal_retrieve_retry_interval=50ms"}, settings...)...)
	spec.Name = "standby"
	spec.Prepare = func(ctx context.Context, s *Server) error {
		return runPostgresTool(ctx, s, "pg_basebackup", "--pgdata=data", "--dbname="+PostgresURL(primary.Addr(), "postgres"),
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	}
	return spec
}

// PostgresPair is a [Postgres] and its [PostgresStandby]. It implements [Pair].
type PostgresPair struct{ Primary, Standby *Server }

// CatchUp implements [Pair].
func (p PostgresPair) CatchUp(ctx context.Context) error {
	if err := setPostgres(ctx, p.Standby, "primary_conninfo", PostgresURL(p.Primary.Addr(), "postgres")); err != nil {
		return err
	}
	// A transaction that waits for its flush also flushes the earlier ones that did not.
	const flush = `SELECT pg_logical_emit_message(true, 'flush', '')::text, set_config('synchronous_commit', 'local', true)`
	var position string
	if err := askPostgres(ctx, p.Primary, flush, &position, nil); err != nil {
		return err
	}
	return awaitPostgres(ctx, p.Standby, "pg_last_wal_replay_lsn() >= '"+position+"'")
}

// Lag implements [Pair].
func (p PostgresPair) Lag(ctx context.Context) error {
	if err := p.CatchUp(ctx); err != nil {
		return err
	}
	if err := setPostgres(ctx, p.Standby, "primary_conninfo", ""); err != nil {
		return err
	}
	return awaitPostgres(ctx, p.Standby, "NOT EXISTS (TABLE pg_stat_wal_receiver)")
}

// Promote implements [Pair].
func (p PostgresPair) Promote(ctx context.Context) error {
	if err := askPostgres(ctx, p.Standby, "SELECT pg_promote(false)", nil); err != nil {
		return err
	}
	return awaitPostgres(ctx, p.Standby, "NOT pg_is_in_recovery()")
}

// MakeSynchronous has the primary's commits wait for the standby, and so hang while it lags.
func (p PostgresPair) MakeSynchronous(ctx context.Context) error {
	if err := setPostgres(ctx, p.Primary, "synchronous_standby_names", "*"); err != nil {
		return err
	}
	return awaitPostgres(ctx, p.Primary, "EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
}

func setPostgres(ctx context.Context, s *Server, name, value string) error {
	if err := askPostgres(ctx, s, fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value)); err != nil {
		return err
	}
	if err := askPostgres(ctx, s, "SELECT pg_reload_conf()", nil); err != nil {
		return err
	}
	return awaitPostgres(ctx, s, fmt.Sprintf("current_setting('%s') = '%s'", name, value))
}

func awaitPostgres(ctx context.Context, s *Server, condition string) error {
	return awaitCondition(ctx, condition, func(ctx context.Context) (holds bool, err error) {
		err = askPostgres(ctx, s, "SELECT "+condition, &holds)
		return holds, err
	})
}

// askPostgres runs a statement on a connection of its own, and scans its row if given places.
func askPostgres(ctx context.Context, s *Server, statement string, places ...any) error {
	conn, err := pgx.Connect(ctx, PostgresURL(s.Addr(), "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if len(places) == 0 {
		_, err = conn.Exec(ctx, statement)
		return err
	}
	return conn.QueryRow(ctx, statement).Scan(places...)
}
