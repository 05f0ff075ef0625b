package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// A prepared statement keeps its plan until the table is next analysed. One made
// for a tiny table reads all of it, however far it has grown. So sequential scans
// are turned off. That works by inflating their cost, which would trigger JIT, so JIT is
// off too. So are bitmap scans: unlike index scans, they never mark as dead the index
// entries that each release leaves behind.
const planByIndex = `SELECT set_config('enable_seqscan', 'off', %[1]t),
	set_config('enable_bitmapscan', 'off', %[1]t), set_config('jit', 'off', %[1]t)`

var (
	planTransactionByIndex = fmt.Sprintf(planByIndex, true)
	planConnectionByIndex  = fmt.Sprintf(planByIndex, false)
)

// What is known about a connection is kept in it, under these keys.
const (
	directKey  = "github.com/simba-go/simba.direct"
	plannedKey = "github.com/simba-go/simba.planned"
	// listeningKey has a context, which ends when nobody reads the connection's notifications any more.
	listeningKey = "github.com/simba-go/simba.listening"
)

// runPgx prepares statements only on a direct connection: behind a pooler, the
// next round trip may reach another server process. It changes the settings of
// a connection only if that is our own.
func runPgx(ctx context.Context, conn *pgx.Conn, own bool, st sqlstore.Statement) (int64, error) {
	direct, err := isDirect(ctx, conn)
	if err == nil {
		err = unlistenIfUnread(ctx, conn)
	}
	notes := conn.PgConn().CustomData()
	switch {
	case err != nil:
		return 0, err
	case len(st.Args) == 0:
		// These are rare, and a script cannot be prepared.
		st.Args = []any{pgx.QueryExecModeSimpleProtocol}
	case !direct:
		st.Args = append([]any{pgx.QueryExecModeExec}, st.Args...)
	case !own:
		return runByIndex(ctx, conn, st)
	case notes[plannedKey] == nil:
		if _, err := conn.Exec(ctx, planConnectionByIndex); err != nil {
			return 0, err
		}
		notes[plannedKey] = true
	}
	if st.Row == nil {
		tag, err := conn.Exec(ctx, st.SQL, st.Args...)
		return tag.RowsAffected(), err
	}
	rows, err := conn.Query(ctx, st.SQL, st.Args...)
	if err != nil {
		return 0, err
	}
	return read(rows, st)
}

// runByIndex sends the settings and the statement together, as one transaction.
func runByIndex(ctx context.Context, conn *pgx.Conn, st sqlstore.Statement) (count int64, err error) {
	var batch pgx.Batch
	batch.Queue(planTransactionByIndex)
	batch.Queue(st.SQL, st.Args...).Query(func(rows pgx.Rows) (err error) {
		count, err = read(rows, st)
		return err
	})
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, err
	}
	return count, nil
}

func read(rows pgx.Rows, st sqlstore.Statement) (count int64, err error) {
	for err == nil && st.Row != nil && rows.Next() {
		err = st.Row(rows)
	}
	rows.Close()
	return rows.CommandTag().RowsAffected(), cmp.Or(err, rows.Err())
}

// isDirect tells a server from a pooler, which makes up the process id that it
// announces. It asks once for each connection.
func isDirect(ctx context.Context, conn *pgx.Conn) (bool, error) {
	notes := conn.PgConn().CustomData()
	if direct, known := notes[directKey].(bool); known {
		return direct, nil
	}
	var pid int64
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return false, err
	}
	direct := pid == int64(conn.PgConn().PID())
	notes[directKey] = direct
	return direct, nil
}

func checkCanListen(ctx context.Context, conn *pgx.Conn) error {
	direct, err := isDirect(ctx, conn)
	if err == nil && !direct {
		return errCannotListen
	}
	return err
}
