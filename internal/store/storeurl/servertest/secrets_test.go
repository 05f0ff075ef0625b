package servertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// mark stands at both ends of a secret, and around each of its awkward characters.
const mark = "Zq7xK"

var (
	awkwardParts = strings.Split(`@ : / ? # % & ; , = + ' " \ ( ) [ ] { } $ %41 :// ?a= &a= ;a= ,a= @/ /@ @a: é`+" \n", " ")
	schemes      = map[string][]string{
		"PG": {"postgres", "postgresql+psycopg2", "jdbc:postgresql"},
		"MY": {"mysql", "mysql2", "jdbc:mysql", "jdbc:mariadb"},
		"RD": {"redis", "rediss", "redis+cluster", "redis+sentinel", "redis-sentinel", "valkey"},
		"ZK": {"zookeeper"},
		"NO": {"mongodb", "jdbc:sqlserver", "jdbc:aws-wrapper:postgresql", "sqlite", "local", "memory"},
	}
	secretKeys = strings.Fields("password Password PASSWORD pass pwd passwd sslpassword sentinel-password auth auth.credentials token " +
		"secret trustCertificateKeyStorePassword password1")
	shapes = strings.Split(`SCHEME://app:SECRET@ADDR/shop
SCHEME://app:SECRET@ADDR
SCHEME://:SECRET@ADDR/0
SCHEME://app@corp:SECRET@ADDR/shop?sslmode=disable
SCHEME://app:SECRET@ADDR/shop?query-timeout=soon
SCHEME://app:SECRET@ADDR/shop?sslmod=x&tls=perhaps
SCHEME://app:SECRET@ADDR:port/shop
SCHEME://app:SECRET@tcp(ADDR)/shop
SCHEME://app:SECRET@tcp(ADDR
SCHEME://app%3AESCAPED@ADDR/shop
SCHEME:/app:SECRET@ADDR/shop
SCHEME:app:SECRET@ADDR/shop
SCHEME//app:SECRET@ADDR/shop
SCHEME://SCHEME://app:SECRET@ADDR/shop
SCHEME://ADDR/SCHEME://app:SECRET@ADDR/shop
SCHEME://ADDR/shop?user=app&KEY=SECRET
SCHEME://ADDR?KEY=SECRET&user=app
SCHEME://ADDR:port/shop?user=app&KEY=SECRET
SCHEME://ADDR/shop?user=app;KEY=SECRET
SCHEME://ADDR/shop?user=app&amp;KEY=SECRET
SCHEME://ADDR/shop?user=app?KEY=SECRET
SCHEME://ADDR/shop?user=app%26KEY%3DSECRET
SCHEME://ADDR/shop?tls-ca-file=/ca.pem,KEY=SECRET
SCHEME://ADDR/shop?recovery-wait=0 KEY=SECRET
SCHEME://ADDR/shop&KEY=SECRET
SCHEME://ADDR/shop#KEY=SECRET
SCHEME://ADDR/shop%3FKEY%3DSECRET
SCHEME://ADDR/shop;user=app;KEY=SECRET
SCHEME://ADDR;user=app;KEY=SECRET
SCHEME://ADDR,KEY=SECRET,ssl=False
SCHEME://(host=HOST,KEY=SECRET)/shop
SCHEME://address=(host=HOST)(KEY=SECRET)/shop
SCHEME://ADDR/shop app SECRET
SCHEME://ADDR/shop", "app", "SECRET"
SCHEME://ADDR/shop?currentSchema=sales", "app", "SECRET"
SCHEME://ADDR/shop?user=app SECRET
"SCHEME://app:SECRET@ADDR/shop"
psql 'SCHEME://app:SECRET@ADDR/shop'
DATABASE_URL=SCHEME://app:SECRET@ADDR/shop
redis-cli -h HOST -a SECRET
mysql -h HOST -uapp -pSECRET shop
app:SECRET@ADDR/shop
app:SECRET@tcp(ADDR)/shop
app:/SECRET@tcp(ADDR)/shop
app:SECRET@(ADDR)/shop
app:SECRET@/shop
app:SECRET@tcp(ADDR)/shop?loc=Nowhere
app@tcp(ADDR)/shop?KEY=SECRET
postgres:SECRET
!SECRET
ADDR,KEY=SECRET,ssl=False
ADDR,ssl=False,KEY=SECRET
host=HOST port=PORT user=app KEY=SECRET dbname=shop
host=HOST port=PORT user=app KEY='SECRET' connect_timeout=soon
host=HOST port=PORT user= KEY=SECRET
host=HOST port=PORT sslrootcert= KEY=SECRET
host=HOST port=PORT target_session_attrs= KEY=SECRET
host=HOST port=PORT dbname=postgres://app:SECRET@ADDR/shop
port=PORT host= KEY=SECRET
host=HOST;port=PORT;KEY=SECRET
Server=HOST;Port=PORT;User Id=app;KEY=SECRET;
{"username":"app","KEY":"SECRET","host":"HOST"}
sqlite:/nowhere/a.db;KEY=SECRET`, "\n")
)

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }

func newSecret(random *rand.Rand) string {
	secret := mark
	for range random.IntN(4) {
		secret += pick(random, append(awkwardParts, " ")) + mark
	}
	if random.IntN(4) == 0 {
		return url.QueryEscape(secret)
	}
	return secret
}

// TestNoMessageShowsAPassword reads all that is said of each text. Where that names one of our
// servers, or a host for the resolver of TestMain, it also connects.
func TestNoMessageShowsAPassword(t *testing.T) {
	t.Parallel()
	addrs := map[string]string{"PG": postgres.Get(t).Addr(), "MY": mariaDB.Get(t).Addr(), "RD": redis.Get(t).Addr(), "ZK": zooKeeper.Get(t).Addr()}
	addrs["NO"] = addrs["PG"]
	random := rand.New(rand.NewPCG(1, 2))
	connected := map[string]int{}
	for range 12000 {
		store, shape := pick(random, []string{"PG", "MY", "RD", "ZK", "NO"}), pick(random, shapes)
		addr := pick(random, []string{addrs[store], "nowhere.invalid:1"})
		host, port, _ := strings.Cut(addr, ":")
		scheme, secret := pick(random, schemes[store]), newSecret(random)
		text := strings.NewReplacer("SCHEME", scheme, "ADDR", addr, "HOST", host, "PORT", port, "KEY", pick(random, secretKeys), "SECRET", secret, "ESCAPED", url.QueryEscape(secret)).Replace(shape)

		opened, err := backend.Open(text)
		said := fmt.Sprintln(backend.Redact(text), err)
		if describer, ok := opened.(backend.Describer); ok {
			d := describer.Describe()
			said += fmt.Sprintln(d)
			opened.Close()
			kind, _, _ := strings.Cut(d.Store, "://"+addr)
			ours := strings.HasPrefix(kind, schemes[store][0]) || host == "nowhere.invalid"
			if kind != d.Store && ours && kind != "rediss" && connected[kind+addr+shape] < 1 {
				connected[kind+addr+shape]++
				said += sayings(t, text)
			}
		}
		if strings.Contains(strings.ToLower(said), strings.ToLower(mark)) {
			t.Errorf("%q shows its secret in:\n%s", text, said)
		}
	}
	if leak := goRedisLog.leak.Load(); leak != nil {
		t.Errorf("go-redis logged %s", *leak)
	}
	if len(connected) < 40 {
		t.Errorf("only %d texts were tried on a server or the resolver", len(connected))
	}
}

// driverLog takes what go-redis would write to standard error.
type driverLog struct{ leak atomic.Pointer[string] }

var goRedisLog driverLog

func (l *driverLog) Printf(_ context.Context, format string, args ...any) {
	if line := fmt.Sprintf(format, args...); strings.Contains(line, mark) {
		l.leak.Store(&line)
	}
}

// sayings returns a client's log and error, once it has a session or has failed to get one.
func sayings(t *testing.T, text string) string {
	var log bytes.Buffer
	outcomes := make(chan error, 1)
	client, err := simba.Open(text, simba.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		simba.WithListener(func(e simba.Event) {
			if (e.Type == simba.EventSessionFailed || e.Type == simba.EventSessionOpened) && len(outcomes) == 0 {
				outcomes <- e.Err
			}
		}))
	testserver.Check(t, err)
	err = errors.Join(<-outcomes, client.Close())
	return fmt.Sprintln(err, log.String())
}

func TestAServerWithoutAUTHDoesNotEchoThePassword(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Redis(`rename-command AUTH ""`, `rename-command HELLO ""`))
	if err := connect(t, "redis://app:"+mark+"@"+server.Addr()); !errors.Is(err, backend.ErrRefused) || strings.Contains(err.Error(), mark) {
		t.Errorf("got %v, want a refusal without the password", err)
	}
}
