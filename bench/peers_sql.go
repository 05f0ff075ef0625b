package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const createLeaseRows = `CREATE TABLE IF NOT EXISTS lease_row (
	name varchar(128) PRIMARY KEY, owner varchar(32) NOT NULL, token bigint NOT NULL, expires_at bigint NOT NULL)`

func postgresPool(ctx context.Context, t trial) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(storeURL(t.Store, t.Addr))
	if err != nil {
		return nil, err
	}
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err == nil {
		_, err = pool.Exec(ctx, createLeaseRows)
	}
	return pool, err
}

// openPostgresRow is the usual hand-written lease: one prepared upsert to acquire
// and one update to release, which does not wait for the disk if it is lazy.
func openPostgresRow(lazy bool) func(context.Context, trial) (locker, error) {
	const (
		now     = `(date_part('epoch', clock_timestamp()) * 1000)::bigint`
		acquire = `INSERT INTO lease_row AS l VALUES ($1, $2, 1, ` + now + ` + $3) ON CONFLICT (name)
			DO UPDATE SET owner = $2, token = l.token + 1, expires_at = excluded.expires_at WHERE l.expires_at < ` + now + ` RETURNING token`
		renew = `UPDATE lease_row SET expires_at = ` + now + ` + $3 WHERE name = $1 AND token = $2`
	)
	release := `UPDATE lease_row SET expires_at = 0 WHERE name = $1 AND token = $2`
	if lazy {
		release += ` RETURNING set_config('synchronous_commit', 'off', true)`
	}
	return func(ctx context.Context, t trial) (locker, error) {
		pool, err := postgresPool(ctx, t)
		owner, lease := backend.NewSessionID(), t.Lease.Milliseconds()
		return locker{
			lock: func(ctx context.Context, name string) (held, error) {
				var token int64
				name, err := t.retryPlaces(ctx, name, func(name string) (bool, error) {
					err := pool.QueryRow(ctx, acquire, name, owner, lease).Scan(&token)
					if errors.Is(err, pgx.ErrNoRows) {
						return false, nil
					}
					return true, err
				})
				return held{
					release: func(ctx context.Context) error { _, err := pool.Exec(ctx, release, name, token); return err },
					renew:   func(ctx context.Context) error { _, err := pool.Exec(ctx, renew, name, token, lease); return err },
				}, err
			},
			close: pool.Close,
		}, err
	}
}

func openAdvisory(ctx context.Context, t trial) (locker, error) {
	pool, err := postgresPool(ctx, t)
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			conn, err := pool.Acquire(ctx)
			if err != nil {
				return held{}, err
			}
			if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtextextended($1, 0))`, name); err != nil {
				conn.Release()
				return held{}, err
			}
			return held{release: func(ctx context.Context) error {
				defer conn.Release()
				_, err := conn.Exec(ctx, `SELECT pg_advisory_unlock(hashtextextended($1, 0))`, name)
				return err
			}}, nil
		},
		close: pool.Close,
	}, err
}

// mysqlPool sends each statement in one round trip.
func mysqlPool(ctx context.Context, t trial) (*sql.DB, error) {
	config := testserver.MySQLConfig(t.Addr, "simba")
	config.InterpolateParams = true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	_, err = db.ExecContext(ctx, createLeaseRows)
	return db, err
}

// mysqlPrepared spares the server from parsing each statement.
func mysqlPrepared(ctx context.Context, t trial, texts ...string) (*sql.DB, map[string]*sql.Stmt, error) {
	db, err := mysqlPool(ctx, t)
	statements := map[string]*sql.Stmt{}
	for i := 0; i < len(texts) && err == nil; i++ {
		statements[texts[i]], err = db.PrepareContext(ctx, texts[i])
	}
	return db, statements, err
}

func openMySQLRow(ctx context.Context, t trial) (locker, error) {
	const (
		now     = `(UNIX_TIMESTAMP(NOW(3)) * 1000)`
		free    = `expires_at < ` + now
		acquire = `INSERT INTO lease_row VALUES (?, ?, LAST_INSERT_ID(1), ` + now + ` + ?) ON DUPLICATE KEY UPDATE
			owner = IF(` + free + `, VALUES(owner), owner), token = IF(` + free + `, LAST_INSERT_ID(token + 1), token),
			expires_at = IF(` + free + `, VALUES(expires_at), expires_at)`
		renew   = `UPDATE lease_row SET expires_at = ` + now + ` + ? WHERE name = ? AND token = ?`
		release = `UPDATE lease_row SET expires_at = 0 WHERE name = ? AND token = ?`
	)
	db, statements, err := mysqlPrepared(ctx, t, acquire, renew, release)
	owner, lease := backend.NewSessionID(), t.Lease.Milliseconds()
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			var token int64
			name, err := t.retryPlaces(ctx, name, func(name string) (bool, error) {
				result, err := statements[acquire].ExecContext(ctx, name, owner, lease)
				if err != nil {
					return false, err
				}
				changed, _ := result.RowsAffected()
				token, err = result.LastInsertId()
				return changed > 0, err
			})
			return held{
				release: func(ctx context.Context) error {
					_, err := statements[release].ExecContext(ctx, name, token)
					return err
				},
				renew: func(ctx context.Context) error {
					_, err := statements[renew].ExecContext(ctx, lease, name, token)
					return err
				},
			}, err
		},
		close: func() { _ = db.Close() },
	}, err
}

func openGetLock(ctx context.Context, t trial) (locker, error) {
	db, err := mysqlPool(ctx, t)
	return locker{
		lock: func(ctx context.Context, name string) (held, error) {
			conn, err := db.Conn(ctx)
			if err != nil {
				return held{}, err
			}
			if _, err := conn.ExecContext(ctx, `DO GET_LOCK(?, 3600)`, name); err != nil {
				return held{}, errors.Join(err, conn.Close())
			}
			return held{release: func(ctx context.Context) error {
				_, err := conn.ExecContext(ctx, `DO RELEASE_LOCK(?)`, name)
				return errors.Join(err, conn.Close())
			}}, nil
		},
		close: func() { _ = db.Close() },
	}, err
}

// fillTables adds released rows to Simba's table and to the peer's.
func fillTables(ctx context.Context, t trial) (figures, error) {
	client, err := t.client(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if t.Store == "postgres" {
		pool, err := postgresPool(ctx, t)
		if err != nil {
			return nil, err
		}
		defer pool.Close()
		_, err = pool.Exec(ctx, `WITH names AS (SELECT 'row-' || n AS name FROM generate_series(0, $1 - 1) n),
			ours AS (INSERT INTO simba_lease SELECT name, '', 1 FROM names) INSERT INTO lease_row SELECT name, '', 1, 0 FROM names`, t.Count)
		if err == nil {
			_, err = pool.Exec(ctx, `VACUUM ANALYZE`)
		}
		return nil, err
	}
	db, err := mysqlPool(ctx, t)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	const names = ` WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999) SELECT CONCAT('row-', a.n * 1000 + b.n), '', 1`
	const rows = ` FROM d a, d b WHERE a.n * 1000 + b.n < ?`
	_, ourErr := db.ExecContext(ctx, `INSERT INTO simba_lease`+names+rows, t.Count)
	_, peerErr := db.ExecContext(ctx, `INSERT INTO lease_row`+names+`, 0`+rows, t.Count)
	return nil, errors.Join(ourErr, peerErr)
}
