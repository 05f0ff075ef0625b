package servertest

import (
	"errors"
	"testing"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func expectRefusal(t *testing.T, what string, err error, want bool) {
	t.Helper()
	if err == nil || errors.Is(err, backend.ErrRefused) != want {
		t.Errorf("%s gave %v; want an error, and that it matches ErrRefused: %t", what, err, want)
	}
}

func TestWhatOnlyAPersonCanMendIsARefusal(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		wrongPassword, wrongUser, wrongDatabase, locked := *d, *d, *d, d.unprivileged()
		wrongPassword.password, wrongUser.user, wrongDatabase.name = "not-the-secret", "stranger", "absent"
		d.exec("ALTER USER " + locked.user + pick(d, " NOLOGIN", " ACCOUNT LOCK"))
		for what, wrong := range map[string]*database{
			"a wrong password": &wrongPassword, "an unknown user": &wrongUser, "an unknown database": &wrongDatabase,
			"a locked account": locked, "an account that cannot create": d.unprivileged(), "create-schema=false": d.with("create-schema", "false"),
		} {
			expectRefusal(t, what, openError(t, openURL(t, wrong.url())), true)
		}

		store := d.store()
		n := open(t, store)
		d.exec("INSERT INTO simba_lease VALUES ('negative', '', -5)")
		req := backend.HoldersRequest{Names: []string{"negative"}}
		expectRefusal(t, "acquiring a damaged row", n.ask("negative")[0].Err, true)
		expectRefusal(t, "reading a damaged row", must(store.Holders(t.Context(), req))(t).Damaged["negative"], true)
		_, err := d.unprivileged().store().Holders(t.Context(), req)
		expectRefusal(t, "reading without SELECT", err, true)
		d.exec("ALTER TABLE simba_session DROP COLUMN metadata")
		expectRefusal(t, "a table with other columns", openError(t, store), true)
	})
}

func TestOutageIsNoRefusal(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		behind, proxy := d.proxied()
		n := open(t, behind.store())
		readOnly := d.with(pick(d, "default_transaction_read_only", map[*product]string{mySQL: "transaction_read_only", mariaDB: "tx_read_only"}[d.product]), "on")
		expectRefusal(t, "a read-only server", openError(t, readOnly.store()), false)

		proxy.Hold(faultproxy.Both)
		expectRefusal(t, "a silent server", openError(t, openURL(t, behind.with("query-timeout", "50ms").url())), false)
		check(t, proxy.Close())
		_, err := n.KeepAlive(limited(t), backend.KeepAliveRequest{})
		expectRefusal(t, "a broken connection", err, false)
		expectRefusal(t, "a closed port", openError(t, behind.store()), false)

		n = open(t, d.store())
		d.exec("DROP TABLE simba_lease")
		_, err = n.KeepAlive(limited(t), backend.KeepAliveRequest{})
		expectRefusal(t, "a table that a restore has dropped", err, false)
	})
}

func TestWrongPasswordThroughPgBouncerIsARefusal(t *testing.T) {
	t.Parallel()
	d := throughPgBouncer(t)
	d.password = "not-the-secret"
	expectRefusal(t, "a wrong password", openError(t, d.store()), true)
}

// expectBusy takes connections until the server has none left, and then opens a session.
func expectBusy(t *testing.T, d *database) {
	t.Helper()
	hog := d.connect()
	hog.SetMaxOpenConns(0)
	var err error
	eventually(t, "the server is full", func() bool {
		if conn, err := hog.Conn(limited(t)); err == nil {
			t.Cleanup(func() { conn.Close() })
			return false
		}
		err = openError(t, d.store()) // It succeeds if someone has hung up meanwhile.
		return err != nil
	})
	if !errors.Is(err, backend.ErrBusy) || errors.Is(err, backend.ErrRefused) {
		t.Errorf("got %v, want ErrBusy and not ErrRefused", err)
	}
}

func TestAccountAtItsLimitOfConnectionsIsBusy(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		open(t, d.store())
		account := d.unprivileged("simba_session", "simba_lease", "simba_member")
		d.exec("ALTER USER " + account.user + pick(d, " CONNECTION LIMIT 2", " WITH MAX_USER_CONNECTIONS 2"))
		expectBusy(t, account)
	})
}

func TestFullServerIsBusy(t *testing.T) {
	t.Parallel()
	d := mariaDB.newDatabaseAt(t, testserver.StartForTest(t, testserver.MariaDB(testserver.Volatile, "--max-connections=10")).Addr())
	open(t, d.store())
	expectBusy(t, d.unprivileged("simba_session", "simba_lease", "simba_member"))
}

func TestFullPgBouncerIsBusy(t *testing.T) {
	t.Parallel()
	pooler := testserver.StartForTest(t, testserver.PgBouncer(postgreSQL.shared.Get(t), 2, "max_client_conn = 3"))
	expectBusy(t, postgreSQL.newDatabase(t).at(pooler.Addr()))
}
