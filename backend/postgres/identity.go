package postgres

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

const (
	leaseTable = `'simba_lease'::regclass::oid::bigint`
	// instance changes with a restart, with another server, and with a restored table.
	instance = `((date_part('epoch', pg_postmaster_start_time()) * 1000000)::bigint # ` + leaseTable + `)`
	// A standby keeps its start time when it is promoted, so until then it has no instance.
	primaryInstance = `CASE WHEN pg_is_in_recovery() THEN 0 ELSE ` + instance + ` END`

	passHolds         = `token = $2::bigint AND ` + instance + ` = $3::bigint FROM simba_lease WHERE name = '` + sqlstore.WaitUntilRow + `'`
	admitted          = `(SELECT ` + passHolds + `)`
	admittedUnflagged = `(SELECT session_id = '' AND ` + passHolds + `)`
)

var facts = map[string]string{
	"instance": primaryInstance,
	"table":    leaseTable,
	"boot":     `(date_part('epoch', pg_postmaster_start_time()) * 1000)::bigint`,
	"fsync":    `current_setting('fsync')::boolean::int`,
	"unlogged": `(SELECT count(*) FROM pg_class WHERE relpersistence <> 'p'
		AND oid IN ('simba_lease'::regclass, 'simba_session'::regclass, to_regclass('simba_state'), to_regclass('simba_ticket')))`,
}

// A managed server may forbid these, so each has its own statement, which may fail alone.
const (
	systemID = `(SELECT system_identifier::text FROM pg_control_system())`
	// Unlike the checkpoint's, this timeline is new as soon as the server is promoted.
	currentTimeline = `left(pg_walfile_name(pg_current_wal_lsn()), 8)`
	checkpointTime  = `(SELECT (date_part('epoch', checkpoint_time) * 1000)::bigint::text FROM pg_control_checkpoint() WHERE timeline_id = `
)

// identifier remembers what cannot change while one primary runs.
type identifier struct{ known atomic.Pointer[cluster] }

type cluster struct{ instance, system, timeline int64 }

func (i *identifier) identify(ctx context.Context, db *sqlstore.DB, facts sqlstore.Facts, _ sqlstore.Identity) (sqlstore.Server, error) {
	instance := facts["instance"]
	if instance == 0 {
		return sqlstore.Server{}, nil
	}
	c := i.known.Load()
	if c == nil || c.instance != instance {
		var err error
		if c, err = probeCluster(ctx, db, instance); err != nil {
			return sqlstore.Server{}, err
		}
		i.known.Store(c)
	}
	server := sqlstore.Server{
		Identity: sqlstore.Identity{Host: c.system, Timeline: c.timeline, Table: facts["table"], Boot: facts["boot"]},
		Instance: instance,
		Volatile: facts["fsync"] == 0 || facts["unlogged"] > 0,
		PromotedBy: func(ctx context.Context) int64 {
			text, _ := probe(ctx, db, instance, checkpointTime+strconv.FormatInt(c.timeline, 10)+`)`) // The bound is optional.
			millis, _ := strconv.ParseInt(text, 10, 64)
			return millis
		},
	}
	if facts["unlogged"] > 0 {
		server.IfUnmarked = backend.CauseEmptyStart // A crash empties such a table, marker and all.
	}
	return server, nil
}

func probeCluster(ctx context.Context, db *sqlstore.DB, instance int64) (*cluster, error) {
	c := &cluster{instance: instance}
	system, err := probe(ctx, db, instance, systemID)
	if err != nil {
		return nil, err
	}
	if system != "" {
		c.system = sqlstore.Fingerprint(system)
	}
	timeline, err := probe(ctx, db, instance, currentTimeline)
	c.timeline, _ = strconv.ParseInt(timeline, 16, 64)
	return c, err
}

// probe asks one instance for a text, which is empty if the server refuses it.
func probe(ctx context.Context, db *sqlstore.DB, instance int64, expression string) (string, error) {
	statement := `SELECT ` + expression + ` WHERE ` + primaryInstance + ` = $1::bigint`
	texts, err := sqlstore.Read(ctx, db, func(text *sql.NullString) []any { return []any{text} }, statement, instance)
	switch {
	case isUnsupported(err):
		return "", nil
	case err != nil:
		return "", err
	case len(texts) == 0:
		return "", sqlstore.ErrOtherServer
	default:
		return texts[0].String, nil
	}
}

// isUnsupported tells a probe that the server will never answer from an outage. The classes
// are: unsupported, not permitted or unknown, wrong server settings, and the two that
// a provider's own code raises by default.
func isUnsupported(err error) bool {
	state := sqlState(err)
	for _, class := range []string{"0A", "42", "55000", "P0", "XX000"} {
		if strings.HasPrefix(state, class) {
			return state != undefinedTable
		}
	}
	return false
}
