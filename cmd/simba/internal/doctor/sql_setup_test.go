package doctor

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestSchemaIsPrintedAndASecondSetIsPointedOut(t *testing.T) {
	t.Parallel()
	url := testserver.PostgresURL(testserver.StartForTest(t, testserver.Postgres(testserver.Volatile)).Addr(), "postgres")
	exec := execer(t, url)
	exec(`CREATE SCHEMA sales`)
	examine(t, url+"&schema=sales").has("schema", OK, `in the schema "sales"`).has("privileges", OK, "").has("records", OK, ": 0")
	examine(t, url).has("reach", OK, "").has("schema", Fail, `another schema, ["sales"]`)
	examine(t, url+"&schema=public").has("schema", OK, `"public", and nodes that use those in ["sales"]`)
	examine(t, url).has("schema", Warn, `"public", and nodes that use those in ["sales"]`)

	exec(`ALTER TABLE sales.simba_state SET UNLOGGED`, `GRANT ALL ON ALL TABLES IN SCHEMA sales TO PUBLIC`, `GRANT USAGE ON SCHEMA sales TO PUBLIC`)
	examine(t, url+"&schema=sales").has("schema", Warn, "unlogged").has("schema", Warn, `"sales"`).has("schema", Warn, "PUBLIC")
	examine(t, url+"&schema=public").has("schema", OK, "")
}

func TestTablesThatStrangersMayWrite(t *testing.T) {
	t.Parallel()
	url := testserver.PostgresURL(testserver.StartForTest(t, testserver.Postgres(testserver.Volatile)).Addr(), "postgres")
	exec := execer(t, url)
	exec(`CREATE ROLE anon`, `ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon`)
	found := examine(t, url).has("schema", Warn, "the role anon").finding("schema")
	exec(strings.TrimPrefix(found.Fix, "Run "), `GRANT SELECT ON simba_lease TO PUBLIC`)
	examine(t, url).has("schema", OK, "")

	exec(`GRANT UPDATE (session_id) ON simba_lease TO anon`)
	examine(t, url).has("schema", Warn, "the role anon")
	exec(`ALTER TABLE simba_lease ENABLE ROW LEVEL SECURITY`, `CREATE POLICY look ON simba_lease FOR SELECT USING (true)`)
	examine(t, url).has("schema", OK, "")
	exec(`CREATE POLICY touch ON simba_lease TO anon USING (true)`)
	examine(t, url).has("schema", Warn, "the role anon")
	exec(`DROP POLICY touch ON simba_lease`, `GRANT TRUNCATE ON simba_lease TO PUBLIC`)
	examine(t, url).has("schema", Warn, "PUBLIC")
}

func TestReplicationOfMySQL(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]func(testserver.Durability, ...string) testserver.Spec{"MySQL": testserver.MySQL, "MariaDB": testserver.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := testserver.StartForTest(t, spec(testserver.Volatile, testserver.MySQLPrimaryFlag))
			replica := testserver.StartForTest(t, spec(testserver.Volatile, testserver.MySQLReplicaFlag))
			pair, err := testserver.PairMySQL(t.Context(), primary, replica)
			check(t, err)
			url, replicaURL := testserver.MySQLURL(primary.Addr(), "simba"), testserver.MySQLURL(replica.Addr(), "simba")
			exec := execer(t, url)
			await(t, url, "durability", Warn, "replication is asynchronous")
			check(t, pair.CatchUp(t.Context()))
			await(t, replicaURL, "durability", Warn, "replicates from another")

			exec(`CREATE USER app IDENTIFIED BY '`+testserver.SQLPassword+`'`, `GRANT ALL ON simba.* TO app`)
			app := strings.Replace(url, "//root:", "//app:", 1)
			if name == "MySQL" {
				examine(t, app).has("durability", Warn, "hidden from an account without PROCESS")
			} else {
				examine(t, app).has("durability", Warn, "replication is asynchronous")
				exec(`GRANT UPDATE ON simba_lease TO PUBLIC`)
				examine(t, url).has("schema", Warn, "PUBLIC")
				execer(t, replicaURL)(`STOP REPLICA`, `SET GLOBAL rpl_semi_sync_slave_enabled = 1`, `START REPLICA`)
				exec(`SET GLOBAL rpl_semi_sync_master_timeout = 600000, GLOBAL rpl_semi_sync_master_enabled = 1`)
				await(t, url, "durability", Warn, "replication is semi-synchronous")
			}
			exec(`SET GLOBAL binlog_format = STATEMENT`)
			examine(t, url).has("durability", Warn, "binlog_format is STATEMENT")
		})
	}
}

func TestClusterWithSeveralWriters(t *testing.T) {
	for _, facts := range []replication{{"wsrep_on": "ON"}, {"group_replication_single_primary_mode": "OFF"}} {
		if found := facts.judge(); len(found) != 1 || found[0].Status != Warn {
			t.Errorf("%v gave %v", facts, found)
		}
	}
	if found := (replication{"wsrep_on": "OFF", "group_replication_single_primary_mode": "ON"}).judge(); len(found) != 0 {
		t.Errorf("a single primary gave %v", found)
	}
}
