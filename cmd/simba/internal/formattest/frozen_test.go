package formattest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/internal/testing/testserver"
)

// digests has each directory of testdata. Never change an entry: if a test fails
// on old data, the code has broken its users' stores.
var digests = map[string]string{
	"v1": "a0d13393c0db0d3290d154c5a85bf9eac86240b8cab7a0e8b85d057e3ff8c8f1",
	"v2": "cde86dead741e2d7216ec649409129e743f8392a40c39afd54c23aea042cb3df",
}

const (
	// longLease leaves no time for a keep-alive while a store is being frozen.
	longLease = time.Hour
	// Expiries are frozen as one of these, in 2001 and 2200, whatever the day.
	longAgo, farAhead = 1_000_000_000_000, 7_258_118_400_000
)

// kind is a kind of store.
type kind struct {
	name, file string
	// start gives a new store, with the frozen data if there is any.
	start func(t *testing.T, frozen []byte) running
	// freeze copies a store in which every session but the survivor is to be over.
	// It is nil for a kind that only reads another's file.
	freeze func(t *testing.T, store running, survivor string) []byte
	// goneLease is the lease duration of the node that crashes.
	goneLease time.Duration
	// keepsNoTokens is for a store that forgets a token with its lease.
	keepsNoTokens bool
	// since is the first version that has it, if that is not the first of all.
	since string
}

type running struct {
	url        string
	servers    []*testserver.Server
	kubernetes *testserver.Kubernetes
}

var kinds = []kind{
	{name: "MySQL", file: "mysql.sql", start: mySQLStarter(testserver.MySQL), freeze: freezeMySQL, goneLease: longLease},
	{name: "MariaDB", file: "mariadb.sql", start: mySQLStarter(testserver.MariaDB), freeze: freezeMySQL, goneLease: longLease},
	{name: "PostgreSQL", file: "postgresql.sql", start: startPostgres, freeze: freezePostgres, goneLease: longLease},
	{name: "SQLite", file: "sqlite.db", start: startSQLite, freeze: freezeSQLite, goneLease: longLease},
	{name: "Redis", file: "redis.txt", start: redisStarter(testserver.Redis), freeze: freezeRedis, goneLease: longLease},
	{name: "Valkey", file: "redis.txt", start: redisStarter(testserver.Valkey)},
	{name: "RedisBySlot", file: "redis-by-slot.txt", start: startRedisCluster, freeze: freezeRedis, goneLease: longLease},
	{name: "ZooKeeper", file: "zookeeper.zip", start: startZooKeeper, freeze: freezeZooKeeper, goneLease: 2 * time.Second, keepsNoTokens: true},
	{name: "etcd", file: "etcd.json", start: startEtcd, freeze: freezeEtcd, goneLease: longLease, keepsNoTokens: true, since: "v2"},
	{name: "Kubernetes", file: "kubernetes.json", start: startKubernetes, freeze: freezeKubernetes, goneLease: longLease, since: "v2"},
}

// withoutWait is for a server that looks as if it had lost writes: a Redis that has only just
// started, or any that has a copy of another's marker. In an upgrade it is neither.
func withoutWait(t *testing.T, address string) string {
	parsed, err := url.Parse(address)
	must(t, err)
	query := parsed.Query()
	query.Set("recovery-wait", "0")
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

func load(t *testing.T, version, file string) (frozen []byte, want contents) {
	path := filepath.Join("testdata", version, file)
	frozen, err := os.ReadFile(path)
	must(t, err)
	text, err := os.ReadFile(path + ".json")
	must(t, err)
	must(t, json.Unmarshal(text, &want))
	if len(want.Free) == 0 || len(want.Abandoned) == 0 || len(want.Jobs) == 0 || len(want.Survivor.Tokens) == 0 {
		t.Fatalf("%s.json was not understood: %+v", path, want)
	}
	return frozen, want
}

func TestFrozenStoresOpenWhole(t *testing.T) {
	for version := range digests {
		for _, kind := range kinds {
			if version < kind.since {
				continue
			}
			t.Run(version+"/"+kind.name, func(t *testing.T) {
				t.Parallel()
				frozen, want := load(t, version, kind.file)
				must(t, read(t, kind.start(t, frozen).url, want, kind.keepsNoTokens))
			})
		}
	}
}

func TestFrozenStoresAreUnchanged(t *testing.T) {
	dirs, err := filepath.Glob("testdata/v*")
	must(t, err)
	for _, dir := range dirs {
		files, err := os.ReadDir(dir)
		must(t, err)
		hash := sha256.New()
		for _, file := range files {
			data, err := os.ReadFile(filepath.Join(dir, file.Name()))
			must(t, err)
			fmt.Fprintf(hash, "%s %x\n", file.Name(), sha256.Sum256(data))
		}
		if got, want := fmt.Sprintf("%x", hash.Sum(nil)), digests[filepath.Base(dir)]; got != want {
			t.Errorf("%s has the digest %s, want %q", dir, got, want)
		}
	}
}

// Each change stands for a release that misreads one part of the format.
func TestLossesAreNoticed(t *testing.T) {
	for change, want := range map[string]string{
		`DELETE FROM simba_lease WHERE name = 'plain'`:                                  "the token of plain",
		`UPDATE simba_state SET value = substr(value, 1, 11) WHERE name = 'binary'`:     "the checkpoint of binary",
		`DELETE FROM simba_state WHERE name = 'empty'`:                                  "the checkpoint of empty",
		`DELETE FROM simba_state WHERE name = 'shards.1'`:                               "the checkpoint of shards.1",
		`DELETE FROM simba_state WHERE slot = 'run'`:                                    "the runs of the next tick",
		`UPDATE simba_state SET value = replace(value, 'settled', 'done')`:              "the run record is damaged",
		`UPDATE simba_state SET value = replace(value, '-01-01T02:30', '-01-01T01:30')`: "the runs of the recorded tick",
		`UPDATE simba_session SET metadata = replace(metadata, '%26', '&')`:             "the holder of held",
		`UPDATE simba_session SET expires_at = 1`:                                       "held was not refused",
		`DELETE FROM simba_member WHERE group_name LIKE '%@%'`:                          "the listed groups",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			frozen, contents := load(t, "v1", "sqlite.db")
			store := startSQLite(t, frozen)
			execute(t, "sqlite", sqlitePath(store), change)
			if err := read(t, store.url, contents, false); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("after %s: %v", change, err)
			}
		})
	}
}
