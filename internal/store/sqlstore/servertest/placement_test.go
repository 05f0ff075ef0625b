package servertest

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/postgres"
)

// withOwnSchema returns a copy whose new role has a schema, which the default search_path puts first.
func (d *database) withOwnSchema() *database {
	role := d.unprivileged()
	d.exec("CREATE SCHEMA AUTHORIZATION " + role.user)
	return role
}

func (d *database) inSchema(name string) backend.Backend {
	return postgres.New(d.connect(), postgres.WithSchema(name))
}

// schemasInUse counts the schemas that have any of Simba's tables.
func (d *database) schemasInUse() int64 {
	return d.number(`SELECT count(DISTINCT schemaname) FROM pg_tables WHERE tablename LIKE 'simba\_%'`)
}

func TestNamedSchemaQualifiesEveryStatement(t *testing.T) {
	t.Parallel()
	const hostile = `Sa'l"es\ $1 {now}; simba_lease`
	d := postgreSQL.newDatabase(t)
	d.exec("CREATE SCHEMA " + pgx.Identifier{hostile}.Sanitize())
	conform(t, d.inSchema(hostile))
	if stray, used := d.tables(), d.schemasInUse(); stray != 0 || used != 1 {
		t.Errorf("public has %d tables, and %d schemas have some", stray, used)
	}
}

func TestSchemaThatCannotServeIsRefused(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	err := openError(t, d.inSchema("absent"))
	expectError(t, err, `schema "absent" does not exist`)
	expectRefusal(t, "an unknown schema", err, true)
	expectError(t, d.inSchema(strings.Repeat("s", 64)).(backend.Validator).Validate(), "at most 63 bytes")
}

func TestSecondSetOfTablesNeedsANamedSchema(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	first, second := d.withOwnSchema(), d.withOwnSchema()
	open(t, first.store()).win("job")

	for what, store := range map[string]backend.Backend{"another role": second.store(), "a lost search_path": d.store()} {
		_, readErr := store.Holders(t.Context(), backend.HoldersRequest{Names: []string{"job"}})
		for _, err := range []error{openError(t, store), applySchema(t, store), readErr} {
			expectError(t, err, first.user, "schema=")
			expectRefusal(t, what, err, true)
		}
	}
	if used := d.schemasInUse(); used != 1 {
		t.Fatalf("%d schemas have tables", used)
	}
	open(t, d.inSchema(first.user)).expect("job", backend.Held, 0)
	open(t, second.inSchema(second.user)).win("job")
}

func TestRolesThatStartAtOnceMakeOneSet(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	var (
		stores  []backend.Backend
		opening sync.WaitGroup
	)
	for range 8 {
		stores = append(stores, d.withOwnSchema().isolated("serializable").store())
	}
	opened := make(chan struct{}, len(stores))
	for _, store := range stores {
		opening.Go(func() {
			if err := openError(t, store); err == nil {
				opened <- struct{}{}
			} else if !errors.Is(err, backend.ErrRefused) {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	if used := d.schemasInUse(); used != 1 || len(opened) != 1 {
		t.Errorf("%d schemas have tables, and %d roles have a session", used, len(opened))
	}
}

func TestMissingTableJoinsTheOthers(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	open(t, d.store())
	d.exec("DROP TABLE simba_state", "CREATE SCHEMA app")
	open(t, d.with("search_path", "app,public").store())
	if tables, used := d.tables(), d.schemasInUse(); tables != 5 || used != 1 {
		t.Errorf("public has %d tables, and %d schemas have some", tables, used)
	}
}

func TestSetsThatExistGoOnWorkingWithAWarning(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	warns := func(store backend.Backend) bool {
		var log logBuffer
		req := backend.OpenRequest{LeaseDuration: longLease, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		node{must(store.OpenSession(limited(t), req))(t).Session, t}.win(fmt.Sprint("job", serial.Add(1)))
		return log.has("more than one set")
	}
	tenants := []*database{d.withOwnSchema(), d.withOwnSchema()}
	for i, tenant := range tenants {
		must(tenant.connect().Exec(postgres.Schema()))(t)
		if got := warns(tenant.store()); got != (i > 0) {
			t.Errorf("with %d sets, the log warns: %t", i+1, got)
		}
	}
	if warns(tenants[0].inSchema(tenants[0].user)) {
		t.Error("the log warns although the schema was named")
	}
}
