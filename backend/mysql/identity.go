package mysql

import (
	"context"
	"sync/atomic"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	// instance changes with a restart and with another server, on both kinds: above its
	// 24-bit counter, UUID_SHORT has the second in which the server started. The counter
	// overflows into that now and then, so it is no part of the identity.
	instance = `CAST((UUID_SHORT() >> 24) ^ (@@global.server_id << 31) AS SIGNED)`

	isPass   = `m.name = '` + sqlstore.WaitUntilRow + `' AND m.token = $2 AND ` + instance + ` = $3`
	admitted = `EXISTS (SELECT 1 FROM simba_lease m WHERE ` + isPass + `)`
)

var facts = map[string]string{
	"instance": instance,
	"table": `(SELECT CAST(UNIX_TIMESTAMP(MAX(create_time)) AS SIGNED) FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name = 'simba_lease')`,
	// Crash recovery undoes a commit that the binary log lacks.
	"volatile": `(@@innodb_flush_log_at_trx_commit NOT IN (1, 3) OR (@@log_bin <> 0 AND @@sync_binlog <> 1))`,
}

const (
	// Each kind of server skips the other's comment. MariaDB's server_uid comes from its
	// network card and port, which two containers may share, but a replica's id differs.
	serverUID = `@@global.server_id /*!80000 , @@server_uuid */ /*M! , @@server_uid */`
	// MariaDB's versions from before mid-2024 have no server_uid.
	serverAddress = `@@global.server_id, @@hostname, @@port`
)

// identifier remembers what cannot change while one server runs.
type identifier struct{ known atomic.Pointer[process] }

type process struct{ instance, host, boot int64 }

func (i *identifier) identify(ctx context.Context, db *sqlstore.DB, facts sqlstore.Facts, marked sqlstore.Identity) (_ sqlstore.Server, err error) {
	p, volatile := process{instance: facts["instance"]}, facts["volatile"] != 0
	if known := i.known.Load(); known != nil && known.instance == p.instance {
		p = *known
	} else if p.host, err = probeHost(ctx, db, p.instance); err != nil {
		return sqlstore.Server{}, err
	}
	if p.boot == 0 && (volatile || marked.Boot != 0) {
		if p.boot, err = probeBoot(ctx, db, p.instance, facts[sqlstore.NowFact]/1000); err != nil {
			return sqlstore.Server{}, err
		}
	}
	i.known.Store(&p)
	identity := sqlstore.Identity{Host: p.host, Table: facts["table"], Boot: p.boot * 1000}
	return sqlstore.Server{Identity: identity, Instance: p.instance, Volatile: volatile}, nil
}

func probeHost(ctx context.Context, db *sqlstore.DB, of int64) (int64, error) {
	ask := func(variables string) ([]string, error) {
		statement := `SELECT CONCAT_WS('/', ` + variables + `) FROM DUAL WHERE ` + instance + ` = $1`
		return sqlstore.Read(ctx, db, func(id *string) []any { return []any{id} }, statement, of)
	}
	ids, err := ask(serverUID)
	if number(err) == unknownVariable {
		ids, err = ask(serverAddress)
	}
	if err != nil {
		return 0, err
	}
	if len(ids) == 0 {
		return 0, sqlstore.ErrOtherServer
	}
	return sqlstore.Fingerprint(ids[0]), nil
}

// probeBoot finds the second in which the server started, or 0 if it will not tell.
// The clock, read a moment ago, less the uptime may be a second or so short, and two
// clients must agree exactly. So the server is asked which guess is right.
func probeBoot(ctx context.Context, db *sqlstore.DB, of, now int64) (int64, error) {
	const (
		showUptime = `SHOW GLOBAL STATUS WHERE Variable_name = 'Uptime' AND ` + instance + ` = $1`
		guesses    = 4
	)
	columns := func(uptime *uint64) []any { return []any{new(string), uptime} }
	uptimes, err := sqlstore.Query(ctx, db, columns, showUptime, of)
	if len(uptimes) == 0 {
		return 0, unlessUndone(err)
	}
	for late := range int64(guesses) {
		boot := now - int64(uptimes[0]) + late // It wraps if the clock was set back past the start.
		if right, err := sqlstore.Query(ctx, db, columns, showUptime+` AND UNIX_TIMESTAMP() - CAST(Value AS SIGNED) = $2`, of, boot); err != nil || len(right) > 0 {
			return boot, err
		}
	}
	return 0, nil
}
