//go:build unix

package e2e_test

import (
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// server is a running store that nobody has used.
type server struct {
	*testserver.Server
	url string
	// refused has URLs that it turns away, by a word that the message must hold.
	refused map[string]string
	// urlThrough gives the URL by way of another address, if the URL does not hold the server's.
	urlThrough func(addr string) string
	// more has the checks that are for this store alone, if any.
	more func(*testing.T)
}

// pollInterval is the time between two looks at a store that sends no hints,
// with a lease of 3 s.
const pollInterval = 250 * time.Millisecond

var stores = []struct {
	name  string
	start func(*testing.T) server
	// poll is added to the time that a clean handover may take.
	poll           time.Duration
	hidesRemaining bool
	isSQL          bool
	// isNew says that the first release did not know it.
	isNew bool
}{
	{name: "PostgreSQL", start: startPostgres, isSQL: true},
	{name: "MySQL", start: mySQLStarter(testserver.MySQL), isSQL: true, poll: pollInterval},
	{name: "MariaDB", start: mySQLStarter(testserver.MariaDB), isSQL: true, poll: pollInterval},
	{name: "Redis", start: startRedis},
	{name: "ZooKeeper", start: startZooKeeper, hidesRemaining: true},
	{name: "etcd", start: startEtcd, hidesRemaining: true, isNew: true},
	{name: "Kubernetes", start: startKubernetes, isNew: true},
}

func startPostgres(t *testing.T) server {
	running := testserver.StartForTest(t, testserver.Postgres(testserver.Volatile))
	addr := running.Addr()
	url := testserver.PostgresURL(addr, "postgres")
	return server{Server: running, url: url, refused: map[string]string{
		"password authentication failed": withWrongPassword(url),
		"does not exist":                 testserver.PostgresURL(addr, "nowhere"),
	}}
}

func mySQLStarter(spec func(testserver.Durability, ...string) testserver.Spec) func(*testing.T) server {
	return func(t *testing.T) server {
		running := testserver.StartForTest(t, spec(testserver.Volatile))
		addr := running.Addr()
		url := testserver.MySQLURL(addr, "simba")
		return server{Server: running, url: url, refused: map[string]string{
			"Access denied":              withWrongPassword(url),
			"Unknown database 'nowhere'": testserver.MySQLURL(addr, "nowhere"),
		}}
	}
}

func withWrongPassword(url string) string { return strings.Replace(url, password, password+"x", 1) }

// throwaway spares a test the wait of a Redis that has just started.
const throwaway = "?recovery-wait=0"

func startRedis(t *testing.T) server {
	running := testserver.StartForTest(t, testserver.Redis("user app on >"+password+" ~* &* +@all"))
	addr := running.Addr()
	url := "redis://app:" + password + "@" + addr
	return server{Server: running, url: url + throwaway, refused: map[string]string{
		"password": withWrongPassword(url),
		"DB index": url + "/99",
	}}
}

// startZooKeeper has no URL to refuse: ZooKeeper takes any password for an identity.
func startZooKeeper(t *testing.T) server { return startZooKeeperWith(t, 30*time.Second) }

func startZooKeeperWith(t *testing.T, maxSession time.Duration) server {
	running := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MaxSession: maxSession}))
	addr := running.Addr()
	return server{Server: running, url: "zookeeper://app:" + password + "@" + addr + "/simba"}
}

// behindProxy returns a proxy to the server, and the store's URL through it.
func (s server) behindProxy(t *testing.T) (*faultproxy.Proxy, string) {
	proxy, err := faultproxy.Start(s.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { proxy.Close() })
	if s.urlThrough != nil {
		return proxy, s.urlThrough(proxy.Addr())
	}
	return proxy, strings.Replace(s.url, s.Addr(), proxy.Addr(), 1)
}

func TestStores(t *testing.T) {
	for _, store := range stores {
		t.Run(store.name, func(t *testing.T) {
			t.Parallel()
			server := store.start(t)
			t.Run("status", func(t *testing.T) { checkStatus(t, e2e.NewSiteOn(t, server.url), !store.hidesRemaining) })
			t.Run("names", func(t *testing.T) { checkNames(t, e2e.NewSiteOn(t, server.url)) })
			t.Run("queues", func(t *testing.T) { checkQueues(t, e2e.NewSiteOn(t, server.url)) })
			t.Run("verbs", func(t *testing.T) { checkVerbs(t, e2e.NewSiteOn(t, server.url)) })
			t.Run("schema", func(t *testing.T) { checkSchema(e2e.NewSiteOn(t, server.url), store.isSQL) })
			t.Run("refusals", func(t *testing.T) { checkRefusals(t, server) })
			t.Run("failover", func(t *testing.T) {
				checkFailover(t, e2e.NewSiteOn(t, server.url), 500*time.Millisecond+store.poll)
			})
			t.Run("once", func(t *testing.T) { checkOnce(t, e2e.NewSiteOn(t, server.url)) })
			t.Run("checkpoints", func(t *testing.T) { checkCheckpoints(t, server) })
			t.Run("health", func(t *testing.T) { checkHealth(t, server) })
			if server.more != nil {
				server.more(t)
			}
			if store.isNew {
				return
			}
			t.Run("first release", func(t *testing.T) {
				url := server.url
				if store.name == "ZooKeeper" {
					// A lease that is taken from an old holder stays reserved for the server's longest session.
					url = startZooKeeperWith(t, 4*time.Second).url
				}
				checkBesideFirstRelease(t, e2e.NewSiteOn(t, url), url)
			})
		})
	}
}

func checkSchema(s *e2e.Site, isSQL bool) {
	if !isSQL {
		s.Run("schema", "--apply").WantExit(64).WantMessage("needs no schema")
		return
	}
	s.Run("schema").WantExit(0).AwaitOutput("simba_lease")
	s.Run("schema", "--apply").WantExit(0).WantOutput("", "")
	s.Run("schema", "--apply", "--dialect", "sqlite").WantExit(64).WantMessage("--dialect")
}

func checkRefusals(t *testing.T, server server) {
	nobody, wrongHost := server.behindProxy(t)
	nobody.Refuse()
	silent, silentHost := server.behindProxy(t)
	silent.Hold(faultproxy.Both)
	urls := map[string]string{nobody.Addr(): wrongHost, silent.Addr(): silentHost}
	if server.urlThrough != nil {
		// No answer names the server, and the message has only the URL.
		delete(urls, silent.Addr())
		urls[silentHost] = silentHost
	}
	maps.Copy(urls, server.refused)

	// The waits for the connect timeout all pass together.
	var checks []func()
	for cause, url := range urls {
		s := e2e.NewSiteOn(t, url)
		lock, status := s.StartProbe("lock a --connect-timeout 2s"), s.Start("status", "--connect-timeout", "2s")
		standby, once := s.StartProbe("run a --connect-timeout 2s"), startOnce(s, "* * * * * *", "--tolerance 2s --connect-timeout 2s", s.Probe()...)
		checks = append(checks, func() {
			wantNoPassword(t, lock.WantExit(69).WantMessage(cause))
			wantNoPassword(t, status.WantExit(69).WantMessage(cause))
			wantNoPassword(t, once.WantExit(69).WantMessage(cause))
			for _, p := range []*e2e.Process{lock, status, once} {
				if strings.Count(p.Stderr(), "\n") != 1 {
					t.Errorf("%v said more than one line: %s", p, p.Stderr())
				}
			}
			wantNoPassword(t, standby.AwaitOutput("still trying").Signal(syscall.SIGTERM).WantExit(0).WantMessage(cause))
			s.WantEvents()
		})
	}
	for _, check := range checks {
		check()
	}
}

func TestSchemaIsAppliedOnRequest(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "sqlite:simba.db?create-schema=false")
	s.Run("lock", "a", "--connect-timeout", "2s", "--", "true").WantExit(69).WantMessage("simba schema")
	for range 2 {
		s.Run("schema", "--apply").WantExit(0).WantOutput("", "")
	}
	s.Run("lock", "a", "--", "true").WantExit(0)
}

func TestSchemaKnowsTheDialectOfEveryForm(t *testing.T) {
	t.Parallel()
	for url, dialect := range map[string]string{"host=db.invalid": "PostgreSQL", "app@tcp(db.invalid)/shop": "MySQL", "file:a.db": "SQLite"} {
		e2e.NewSiteOn(t, url).Run("schema").WantExit(0).AwaitOutput(dialect)
	}
}

func TestWhateverIsPastedAsTheStoreShowsNoPassword(t *testing.T) {
	t.Parallel()
	nobody, err := faultproxy.Start("")
	if err != nil {
		t.Fatal(err)
	}
	defer nobody.Close()
	nobody.Refuse()
	host, port, _ := strings.Cut(nobody.Addr(), ":")
	fill := strings.NewReplacer("ADDR", nobody.Addr(), "HOST", host, "PORT", port, "SECRET", password)
	var checks []func()
	for text, code := range map[string]int{
		"ADDR,password=SECRET,ssl=False":                       69,
		"postgres://app:1#SECRET@ADDR/shop":                    69,
		"host=HOST port=PORT password=SECRET":                  69,
		"app:a/SECRET@tcp(ADDR)/shop":                          69,
		"mysql://ADDR/shop?password=a&SECRET=b":                69,
		"jdbc:mysql://(host=HOST,password=SECRET)/shop":        64,
		"jdbc:postgresql://ADDR/shop;user=app;password=SECRET": 64,
		`{"username":"app","password":"SECRET"}`:               64,
		"redis://ADDR?pass=SECRET":                             64,
	} {
		lock := e2e.NewSiteOn(t, fill.Replace(text)).Start("lock", "a", "--log-level", "debug", "--connect-timeout", "1s", "--", "true")
		checks = append(checks, func() { wantNoPassword(t, lock.WantExit(code)) })
	}
	for _, check := range checks {
		check()
	}
}
