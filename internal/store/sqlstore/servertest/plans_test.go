package servertest

import (
	"database/sql"
	"flag"
	"fmt"
	"testing"

	"github.com/simba-go/simba/backend"
)

var tableRows = flag.Int("rows", 10_000, "rows of simba_lease in the test of plans; a multiple of 2,000")

// exercise runs every statement that looks for a lease, often enough for
// PostgreSQL to settle on a plan.
func exercise(d *database, store backend.Backend, n node, fences *sql.DB) {
	t := d.t
	for round := range 8 {
		for _, size := range []int{1, 3} {
			names := numbered(fmt.Sprint("plan-", serial.Add(1), "-"), size)
			n.cycle(names...)
			n.cycle(names...)
			for _, name := range names {
				d.exec("UPDATE simba_lease SET session_id = 'gone' WHERE name = '" + name + "'")
			}
			held := n.winAll(names...)
			must(store.Holders(t.Context(), backend.HoldersRequest{Names: names}))(t)
			state := backend.State{Stamp: backend.Stamp{Token: held[0].Token, Seq: int64(round)}}
			check(t, n.Session.(backend.StateStore).WriteState(t.Context(), backend.WriteStateRequest{Name: names[0], Slot: "x", State: state}))
			tx := must(fences.BeginTx(t.Context(), nil))(t)
			check(t, d.fence(tx, pausedTerm{held[0]}))
			check(t, tx.Commit())
			req := backend.WriteStateRequest{Name: names[0], Slot: "x", State: state, Replaces: &state.Stamp}
			req.State.Stamp.Seq++
			check(t, n.Session.(backend.StateStore).WriteState(t.Context(), req))
			must(store.(backend.Breaker).Break(t.Context(), backend.BreakRequest{Lease: held[0], Reserve: true}))(t)
			for _, lease := range held {
				n.release(lease)
			}
		}
	}
}

// rowsRead counts what the whole server has read. PostgreSQL publishes a
// connection's counts when that ends.
func (d *database) rowsRead() int64 {
	if d.product == postgreSQL {
		return d.number(`SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'simba_lease')::bigint
			FROM pg_stat_user_tables WHERE relname = 'simba_lease'`)
	}
	var total int64
	for _, counter := range []string{"Handler_read_next", "Handler_read_rnd_next"} {
		var count int64
		check(d.t, d.administratorsDB.QueryRow("SHOW GLOBAL STATUS LIKE '"+counter+"'").Scan(&counter, &count))
		total += count
	}
	return total
}

// rowsReadByEnded first ends PostgreSQL's connections of the application "planned".
func (d *database) rowsReadByEnded() int64 {
	if d.product == postgreSQL {
		const ours = " FROM pg_stat_activity WHERE application_name = 'planned'"
		d.exec("SELECT pg_terminate_backend(pid)" + ours)
		eventually(d.t, "the connections have ended", func() bool { return d.number("SELECT count(*)"+ours) == 0 })
	}
	return d.rowsRead()
}

// The statements are first planned for a tiny table. Then it grows, and the
// session comes to hold half of it; then it is analysed again. No statement may
// read the table, or the session's part of it, even once.
func TestPlansStayOnTheIndex(t *testing.T) {
	aloneOnEach(t, func(t *testing.T, d *database) {
		tagged := pick(d, d.with("application_name", "planned"), d)
		stores := []backend.Backend{openURL(t, tagged.url()), tagged.store()}
		// To a session, MySQL's ALTER looks like a restore.
		check(t, applySchema(t, stores[0]))
		d.exec(pick(d, "ALTER TABLE simba_lease SET (autovacuum_enabled = off)", "ALTER TABLE simba_lease STATS_AUTO_RECALC = 0"))
		nodes := []node{open(t, stores[0]), open(t, stores[1])}
		exerciseAll := func() {
			// A fence is planned as the user's own statements are, so it gets new connections.
			fences := tagged.connect()
			for i, store := range stores {
				exercise(d, store, nodes[i], fences)
			}
		}
		analyse := pick(d, "ANALYZE simba_lease, simba_session", "ANALYZE TABLE simba_lease, simba_session")
		d.exec("INSERT INTO simba_lease VALUES ('first', '', 1)", analyse)
		// The test's own updates must not count as scans.
		d.administratorsDB = pick(d, d.with("enable_seqscan", "off"), d).connect()
		exerciseAll()

		d.exec(fmt.Sprintf("INSERT INTO simba_lease "+thousand+"SELECT CONCAT('row-', a.n, '-', b.n), "+
			"CASE b.n %% 2 WHEN 0 THEN '%s' ELSE '%s' END, 1 FROM d a, d b WHERE a.n < %d", nodes[0].ID(), nodes[1].ID(), *tableRows/1000))
		before := pick(d, 0, d.rowsRead())
		exerciseAll()
		d.exec(analyse)
		exerciseAll()

		// A bad plan reads half the table in each of eight rounds.
		read := d.rowsReadByEnded() - before
		if t.Log("rows read:", read); read == 0 || read >= int64(*tableRows)*2 {
			t.Errorf("the statements read %d rows, in a table of %d", read, *tableRows)
		}
	})
}
