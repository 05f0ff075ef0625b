package servertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/mysql"
	"github.com/simba-go/simba/backend/postgres"
)

func (d *database) tables() int64 {
	return d.number("SELECT count(*) FROM information_schema.tables WHERE table_schema = '" + pick(d, "public", d.name) + "'")
}

func openError(t *testing.T, store backend.Backend) error {
	_, err := store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: longLease})
	return err
}

func applySchema(t *testing.T, store backend.Backend) error {
	return store.(interface{ ApplySchema(context.Context) error }).ApplySchema(limited(t))
}

func TestTwentyClientsCreateTheSchemaAtOnce(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		var clients sync.WaitGroup
		for i := range 20 {
			store := d.isolated([]string{"read committed", "serializable"}[i%2]).store()
			clients.Go(func() {
				if err := errors.Join(openError(t, store), applySchema(t, store)); err != nil {
					t.Error(err)
				}
			})
		}
		clients.Wait()
		if tables, sessions := d.tables(), d.number("SELECT count(*) FROM simba_session"); tables != 5 || sessions != 20 {
			t.Errorf("there are %d tables and %d sessions", tables, sessions)
		}
	})
}

func TestTheScriptMakesAllThatIsNeeded(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := openURL(t, d.with("create-schema", "false").url())
		expectError(t, openError(t, store), "is missing", "simba schema")
		listed := must(store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "x"}))(t)
		held := must(store.Holders(t.Context(), backend.HoldersRequest{Names: []string{"job"}}))(t)
		if len(listed.Holders)+len(held.Holders) != 0 || d.tables() != 0 {
			t.Errorf("an empty database gave %+v and %+v, and has %d tables", listed, held, d.tables())
		}
		for range 2 {
			d.exec(strings.Split(strings.TrimSuffix(pick(d, postgres.Schema(), mysql.Schema()), ";\n"), ";\n")...)
		}
		open(t, store).win("job")
	})
}

func TestAccountThatCannotCreateIsToldWhatToRun(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		expectError(t, openError(t, d.unprivileged().store()), "simba schema")
	})
}

func TestMemberTableOf4xIsNamedAndLeftAlone(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE simba_member (group_name varchar(64), member_id varchar(64), expire_at bigint)")
		store := d.store()
		expectError(t, openError(t, store), "4.x", "rename")
		expectError(t, applySchema(t, store), "4.x", "rename")
		if n := d.tables(); n != 1 {
			t.Errorf("there are %d tables", n)
		}
	})
}

func TestTablesOfAJVMNodeServeAnAccountWithoutDDL(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const foreign = "0123456789abcdef0123456789abcdef"
		bytes := pick(d, `COLLATE "C"`, "COLLATE ascii_bin") + " NOT NULL"
		d.exec(
			"CREATE TABLE simba_session (session_id char(32) "+bytes+" PRIMARY KEY, expires_at bigint NOT NULL, metadata varchar(1024) NOT NULL DEFAULT '')",
			"CREATE TABLE simba_lease (name varchar(128) "+bytes+" PRIMARY KEY, session_id char(32) "+bytes+" DEFAULT '', token bigint NOT NULL)",
			"CREATE TABLE simba_member (group_name varchar(128) "+strings.Replace(bytes, "ascii", "utf8mb4", 1)+", session_id char(32) "+bytes+", PRIMARY KEY (group_name, session_id))",
			"CREATE INDEX idx_session_expires ON simba_session (expires_at)",
			"CREATE INDEX idx_lease_session ON simba_lease (session_id)",
			"CREATE INDEX idx_member_session ON simba_member (session_id)",
			"INSERT INTO simba_session VALUES ('"+foreign+"', "+d.now()+" + 300000, 'host=jvm+1')",
			"INSERT INTO simba_lease VALUES ('theirs', '"+foreign+"', 7), ('preset', '', 5000000000000000000)")
		store := d.unprivileged("simba_session", "simba_lease", "simba_member").store()
		n := open(t, store)
		n.expect("theirs", backend.Held, 0)
		holder := must(store.Holders(t.Context(), backend.HoldersRequest{Names: []string{"theirs"}, Metadata: true}))(t).Holders["theirs"]
		if holder.Session != foreign || holder.Token != 7 || holder.Metadata["host"] != "jvm 1" {
			t.Errorf("the holder is %+v", holder)
		}
		d.exec(d.setExpiry(foreign, -1e9))
		n.winAfter(backend.Lease{Name: "theirs", Token: 7})
		n.expect("preset", backend.Granted, 5000000000000000001)

		group := strings.Repeat("g", 122) + "@65536"
		check(t, n.Join(t.Context(), backend.MembershipRequest{Groups: []string{group}}))
		if listed := must(store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "x"}))(t); len(listed.Members[group]) != 1 || len(listed.Holders) != 2 {
			t.Errorf("the listing is %+v", listed)
		}
		states := n.Session.(backend.StateStore)
		_, readErr := states.ReadState(t.Context(), backend.ReadStateRequest{Name: "theirs", Slot: "x"})
		for _, err := range []error{readErr, states.WriteState(t.Context(), backend.WriteStateRequest{Name: "theirs", Slot: "x"})} {
			if expectError(t, err, "simba_state", "simba schema"); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%v does not match ErrUnsupported", err)
			}
		}
		check(t, n.Close(t.Context()))
	})
}

func TestDamagedRowFailsItsNameAlone(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		n := open(t, store)
		d.exec("INSERT INTO simba_lease VALUES ('negative', '', -5), ('spent', '', 9223372036854775807)")
		n.expect("negative", backend.Failed, 0)
		n.expect("spent", backend.Failed, 0)
		names := []string{"negative", "sound", "spent"}
		if got := n.ask(names...); got[0].Err == nil || got[1].Outcome != backend.Granted || got[2].Err == nil {
			t.Errorf("got %+v", got)
		}
		if got := must(store.Holders(t.Context(), backend.HoldersRequest{Names: names}))(t); len(got.Damaged) != 2 || len(got.Holders) != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestHostileTextStaysText(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		n := open(t, d.store())
		names := []string{`a'; DROP TABLE simba_lease; --`, `b\`, `c",NULL,"}`, "$1 #2 ? {now}", "NULL"}
		for _, lease := range n.winAll(names...) {
			n.expect(lease.Name, backend.AlreadyGranted, lease.Token)
			n.release(lease)
			n.winAfter(lease)
		}
	})
}

func TestExpiredSessionsAreSwept(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		live, dead := open(t, store), open(t, store)
		for _, n := range []node{live, dead} {
			check(t, n.Join(t.Context(), backend.MembershipRequest{Groups: []string{"g"}}))
		}
		d.expire(dead)
		open(t, d.store())
		for _, table := range []string{"simba_session", "simba_member"} {
			count := func(n node) int64 {
				return d.number(fmt.Sprintf("SELECT count(*) FROM %s WHERE session_id = '%s'", table, n.ID()))
			}
			if count(live) != 1 || count(dead) != 0 {
				t.Errorf("%s has %d rows of the live session and %d of the expired one", table, count(live), count(dead))
			}
		}
	})
}
