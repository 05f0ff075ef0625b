package servertest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// awkward needs no escape before the @ of a URL.
const awkward = "Xy^7#k?a:b@c+d[e]&f;g"

func newName() string { return "n" + strings.ToLower(rand.Text()) }

func TestPostgresForms(t *testing.T) {
	t.Parallel()
	server, name := postgres.Get(t), newName()
	asPostgresAdmin(t, server, "postgres", fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, awkward), "CREATE DATABASE "+name+" OWNER "+name)
	wantConnections(t, `
		postgres://LOGIN@ADDR/NAME
		postgresql://LOGIN@ADDR/NAME?pgbouncer=true&connection_limit=1&pool_timeout=0&socket_timeout=5&schema=public
		postgresql://LOGIN@ADDR/NAME?gssencmode=disable&keepalives=1&sslcompression=0&target_session_attrs=primary
		postgresql://LOGIN@nowhere.invalid:PORT/NAME?hostaddr=127.0.0.1
		postgresql://LOGIN@/NAME?hostaddr=127.0.0.1&port=PORT
		postgres://LOGIN@ADDR/NAME?supa=base-pooler.x&query_timeout=5000&statement_timeout=9000&ssl=0&uselibpqcompat=true
		postgres://LOGIN@ADDR/NAME?pool=5&encoding=unicode&prepared_statements=false&options=-c+lock_timeout%3D9s
		postgresql+psycopg2://LOGIN@ADDR/NAME
		postgresql+asyncpg://LOGIN@ADDR/NAME?ssl=disable&prepared_statement_cache_size=0
		postgresql+psycopg://LOGIN@/NAME?host=nowhere.invalid:PORT&host=ADDR
		postgis://LOGIN@ADDR/NAME?conn_max_age=600
		jdbc:postgresql://ADDR/NAME?user=NAME&password=ESCAPED&gssEncMode=disable&targetServerType=primary&adaptiveFetch=true&connectTimeout=60
		host=127.0.0.1 port=PORT user=NAME password=PASSWORD dbname=NAME
		user = NAME password = 'PASSWORD' hostaddr=127.0.0.1 port=PORT TimeZone=Asia/Shanghai recovery-wait=0 keepalives=1`,
		"LOGIN", name+":"+awkward, "NAME", name, "ADDR", server.Addr(), "PORT", fmt.Sprint(server.Port),
		"PASSWORD", awkward, "ESCAPED", strings.NewReplacer("&", "%26", "+", "%2B").Replace(awkward))
}

func TestTheURLChoosesTheSchema(t *testing.T) {
	t.Parallel()
	server := postgres.Get(t)
	name := newName()
	asPostgresAdmin(t, server, "postgres", "CREATE DATABASE "+name)
	url := testserver.PostgresURL(server.Addr(), name)
	admin := asPostgresAdmin(t, server, name, `CREATE SCHEMA "Sales"`, "CREATE SCHEMA sales")
	wantConnections(t, url)
	for query, want := range map[string]string{
		"schema=Sales":                         "Sales",
		"currentSchema=Sales":                  "sales",
		"currentSchema=%22Sales%22":            "Sales",
		"search_path=sales":                    "sales",
		"schema_search_path=sales":             "sales",
		"options=-c%20search_path%3Dsales":     "sales",
		"options=--search-path%3Dsales":        "sales",
		"currentSchema=public&schema=sales":    "sales",
		"currentSchema=nowhere,public":         "public",
		"options=-csearch_path%3D$user,public": "public",
	} {
		row := newName()
		store, err := backend.Open(url + "&" + query)
		testserver.Check(t, err)
		_, err = store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: time.Hour, Metadata: map[string]string{"row": row}})
		testserver.Check(t, err)
		var sessions int
		testserver.Check(t, admin.QueryRow(fmt.Sprintf("SELECT count(*) FROM %q.simba_session WHERE metadata = $1", want), "row="+row).Scan(&sessions))
		if store.Close(); sessions != 1 {
			t.Errorf("with %s, the session is not in the schema %s", query, want)
		}
	}
}

func TestTheSchemaThatTheSearchPathFindsIsLogged(t *testing.T) {
	t.Parallel()
	if said := sayings(t, testserver.PostgresURL(postgres.Get(t).Addr(), "postgres")); !strings.Contains(said, "schema=public") {
		t.Error(said)
	}
}

func TestMySQLForms(t *testing.T) {
	t.Parallel()
	server, name := mariaDB.Get(t), newName()
	asMySQLAdmin(t, server, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", name, awkward), "GRANT ALL ON simba.* TO "+name)
	wantConnections(t, `
		mysql://LOGIN@ADDR/simba
		LOGIN@tcp(ADDR)/simba
		LOGIN@tcp(ADDR)/simba?charset=utf8mb4,utf8&parseTime=True&loc=Local&sql_mode=ANSI&create-schema=true
		LOGIN@unix(SOCKET)/simba
		mysql://LOGIN@tcp(ADDR)/simba?multiStatements=true&x-migrations-table=m
		mysql2://LOGIN@ADDR/simba?reconnect=true&pool=5&timeout=5000&strict=true&encoding=utf8mb4
		mysql+pymysql://LOGIN@/simba?unix_socket=SOCKET&charset=utf8mb4
		mysql://LOGIN@nowhere.invalid/simba?socket=(SOCKET)&connection_limit=5&connect_timeout=10
		jdbc:mysql://LOGIN@ADDR/simba?useInformationSchema=true&enabledTLSProtocols=TLSv1.2
		jdbc:mysql://LOGIN@ADDR/simba?useSSL=true&allowPublicKeyRetrieval=true&sessionVariables=sql_mode=ANSI
		jdbc:mariadb:aurora://LOGIN@ADDR/simba?sslMode=disable`,
		"LOGIN", name+":"+awkward, "ADDR", server.Addr(), "SOCKET", server.Path("socket"))

	for _, demanding := range []string{"sslaccept=strict", "useSSL=true&requireSSL=true", "ssl-mode=REQUIRED", `ssl={"rejectUnauthorized":true}`} {
		err := connect(t, fmt.Sprintf("mysql://%s:%s@%s/simba?%s", name, awkward, server.Addr(), demanding))
		if !strings.Contains(fmt.Sprint(err), "TLS") {
			t.Errorf("%s, to a server without TLS, gave %v", demanding, err)
		}
	}
}

func TestRedisForms(t *testing.T) {
	t.Parallel()
	server, name := redis.Get(t), newName()
	_, err := testserver.RedisDo(limited(t), server, "ACL", "SETUSER", name, "on", ">"+awkward, "~*", "&*", "+@all")
	testserver.Check(t, err)
	wantConnections(t, `
		redis://LOGIN@ADDR
		valkey://LOGIN@ADDR/1?family=0
		redis://ADDR?db=2&username=NAME&password=ESCAPED&socket_timeout=5&socket_keepalive=True&health_check_interval=30
		redis://LOGIN@ADDR?database=3&timeout=10s&clientName=shop
		redis+unix://LOGIN@SOCKET?db=1
		unix://SOCKET?db=1
		redis-socket://SOCKET?database=1
		redis+socket://SOCKET?virtual_host=1
		ADDR,user=NAME,password=PASSWORD,ssl=False,abortConnect=False`,
		"LOGIN", name+":"+awkward, "NAME", name, "ADDR", server.Addr(), "SOCKET", server.Path("socket"),
		"PASSWORD", awkward, "ESCAPED", strings.NewReplacer("&", "%26", "+", "%2B").Replace(awkward))
}

func TestSQLiteForms(t *testing.T) {
	t.Parallel()
	for _, form := range []string{
		"sqlite:PATH", "sqlite://PATH", "sqlite3:PATH?pool=5&timeout=5000", "jdbc:sqlite:PATH?journal_mode=WAL&foreign_keys=on",
		"jdbc:sqlite:file:PATH?cache=shared&mode=rwc", "file:PATH?_pragma=busy_timeout(5)", "file://PATH", "sqlite+aiosqlite:///PATH",
	} {
		path := filepath.Join(t.TempDir(), "a b.db")
		wantConnections(t, form, "PATH", path)
		if _, err := os.Stat(path); err != nil {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestADotAfterThreeSlashesIsSQLAlchemysRelativePath(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"./a.db", "../a.db"} {
		want, err := filepath.Abs(path)
		testserver.Check(t, err)
		store, err := backend.Open("sqlite:///" + path)
		testserver.Check(t, err)
		if got := store.(backend.Describer).Describe().Store; got != "sqlite:"+want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
		store.Close()
	}
}

func TestOpenLogsTheStoreAndWhatItIgnores(t *testing.T) {
	t.Parallel()
	pg, my, rd, zk := postgres.Get(t).Addr(), mariaDB.Get(t).Addr(), redis.Get(t).Addr(), zooKeeper.Get(t).Addr()
	for url, want := range map[string]string{
		"postgresql+psycopg2://app:pw@" + pg + "/shop?schema=sales&pool=5": "store=postgres://" + pg + "/shop schema=sales",
		"app:pw@tcp(" + my + ")/shop?pool=5":                               "store=mysql://" + my + "/shop schema=shop",
		"valkey://" + rd + "?db=4&pool=5":                                  "store=redis://" + rd + "/4",
		"zk://" + zk + "/logged?pool=5":                                    "store=zookeeper://" + zk + "/logged",
	} {
		var log bytes.Buffer
		client, err := simba.Open(url, simba.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		testserver.Check(t, err)
		client.Close()
		for _, line := range []string{`INFO msg="simba: using the store" ` + want, `DEBUG msg="simba: ignoring a parameter of the store's URL" parameter=pool`} {
			if !strings.Contains(log.String(), line+"\n") {
				t.Errorf("the log for %s lacks %s:\n%s", url, line, &log)
			}
		}
	}
}
