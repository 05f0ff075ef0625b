package servertest

import (
	"database/sql"
	"database/sql/driver"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/mysql"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// product is a kind of server.
type product struct {
	name   string
	spec   testserver.Spec
	shared *testserver.Shared
}

func newProduct(spec testserver.Spec) *product {
	return &product{name: spec.Name, spec: spec, shared: &testserver.Shared{Spec: spec}}
}

var (
	postgreSQL = newProduct(testserver.Postgres(testserver.Volatile))
	mySQL      = newProduct(testserver.MySQL(testserver.Volatile))
	mariaDB    = newProduct(testserver.MariaDB(testserver.Volatile))
	products   = []*product{postgreSQL, mySQL, mariaDB}
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // These tests mostly wait.
	m.Run()
	var closing sync.WaitGroup
	for _, p := range products {
		closing.Go(func() { _ = p.shared.Close() })
	}
	closing.Wait()
}

// onEach runs a test on an empty database of each product.
func onEach(t *testing.T, test func(t *testing.T, d *database)) {
	t.Parallel()
	aloneOnEach(t, test)
}

// aloneOnEach is onEach for a test that disturbs the whole server.
func aloneOnEach(t *testing.T, test func(t *testing.T, d *database)) {
	for _, p := range products {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p.newDatabase(t))
		})
	}
}

// database is a way to a database. Its copies differ in address, account or settings.
type database struct {
	t                *testing.T
	product          *product
	addr, name       string
	user, password   string
	settings         map[string]string
	clientFoundRows  bool
	administratorsDB *sql.DB
}

var serial atomic.Int64

func (p *product) newDatabase(t *testing.T) *database {
	t.Helper()
	return p.newDatabaseAt(t, p.shared.Get(t).Addr())
}

func (p *product) newDatabaseAt(t *testing.T, addr string) *database {
	t.Helper()
	d := &database{t: t, product: p, addr: addr, password: testserver.SQLPassword}
	d.name, d.user = pick(d, "postgres", "simba"), pick(d, "postgres", "root")
	name := fmt.Sprint("test", serial.Add(1))
	d.administratorsDB = d.connect()
	d.exec("CREATE DATABASE " + name)
	d.administratorsDB.Close()
	d.name = name
	d.administratorsDB = d.connect()
	return d
}

// pick chooses by dialect.
func pick[T any](d *database, forPostgres, forMySQL T) T {
	if d.product == postgreSQL {
		return forPostgres
	}
	return forMySQL
}

// with returns a copy whose connections have a setting.
func (d database) with(key, value string) *database {
	settings := map[string]string{key: value}
	maps.Copy(settings, d.settings)
	d.settings = settings
	return &d
}

// at returns a copy that goes to another server.
func (d database) at(addr string) *database {
	d.addr = addr
	return &d
}

// proxied returns a copy that goes through a new proxy.
func (d *database) proxied() (*database, *faultproxy.Proxy) {
	proxy := must(faultproxy.Start(d.addr))(d.t)
	d.t.Cleanup(func() { proxy.Close() })
	return d.at(proxy.Addr()), proxy
}

// unprivileged returns a copy whose new account may only use the rows of the tables.
func (d database) unprivileged(tables ...string) *database {
	d.user, d.password = fmt.Sprint("user", serial.Add(1)), "its-own-secret"
	d.exec(fmt.Sprintf(pick(&d, "CREATE USER %s PASSWORD '%s'", "CREATE USER %s IDENTIFIED BY '%s'"), d.user, d.password))
	d.exec(pick(&d, "REVOKE CREATE ON SCHEMA public FROM PUBLIC", "GRANT SHOW VIEW ON "+d.name+".* TO "+d.user))
	for _, table := range tables {
		d.exec("GRANT SELECT, INSERT, UPDATE, DELETE ON " + table + " TO " + d.user)
	}
	return &d
}

func (d *database) url() string {
	params := url.Values{}
	params.Set(pick(d, "sslmode", "tls"), pick(d, "disable", "false"))
	for key, value := range d.settings {
		params.Set(key, value)
	}
	location := url.URL{Scheme: pick(d, "postgres", "mysql"), User: url.UserPassword(d.user, d.password), Host: d.addr, Path: d.name, RawQuery: strings.ReplaceAll(params.Encode(), "+", "%20")}
	return location.String()
}

func (d *database) connector() driver.Connector {
	if d.product == postgreSQL {
		return stdlib.GetConnector(*must(pgx.ParseConfig(d.url()))(d.t))
	}
	config := testserver.MySQLConfig(d.addr, d.name)
	config.User, config.Passwd, config.Params, config.ClientFoundRows = d.user, d.password, d.settings, d.clientFoundRows
	return must(mysqldriver.NewConnector(config))(d.t)
}

func (d *database) connect() *sql.DB {
	db := sql.OpenDB(d.connector())
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	d.t.Cleanup(func() { db.Close() })
	return db
}

func (d *database) storeOn(db *sql.DB) backend.Backend {
	if d.product == postgreSQL {
		return postgres.New(db)
	}
	return mysql.New(db)
}

func (d *database) store() backend.Backend { return d.storeOn(d.connect()) }

func (d *database) fence(tx *sql.Tx, term postgres.Term) error {
	if d.product == postgreSQL {
		return postgres.Fence(d.t.Context(), tx, term)
	}
	return mysql.Fence(d.t.Context(), tx, term)
}

func (d *database) exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		must(d.administratorsDB.ExecContext(d.t.Context(), statement))(d.t)
	}
}

func (d *database) number(query string) (n int64) {
	d.t.Helper()
	check(d.t, d.administratorsDB.QueryRowContext(d.t.Context(), query).Scan(&n))
	return n
}

// begin runs statements in a transaction, and leaves it open.
func (d *database) begin(statements ...string) *sql.Tx {
	d.t.Helper()
	tx := must(d.connect().BeginTx(d.t.Context(), nil))(d.t)
	for _, statement := range statements {
		must(tx.ExecContext(d.t.Context(), statement))(d.t)
	}
	return tx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}
