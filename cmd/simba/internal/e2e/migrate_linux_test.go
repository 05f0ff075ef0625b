package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// BenchmarkMigrate reports the time and the peak memory of each step of the command.
// Run it with -benchtime 1x.
func BenchmarkMigrate(b *testing.B) {
	onSQL := func(b *testing.B, server *testserver.Server) (simba4.Store, string) {
		old := simba4.NewMySQL(b, server.Addr(), "old")
		return old, old.URL
	}
	for _, store := range []struct {
		name string
		spec testserver.Spec
		use  func(*testing.B, *testserver.Server) (simba4.Store, string)
	}{
		{"MySQL", testserver.MySQL(testserver.Durable), onSQL},
		{"MariaDB", testserver.MariaDB(testserver.Durable), onSQL},
		{"Redis", testserver.DurableRedis(), func(b *testing.B, server *testserver.Server) (simba4.Store, string) {
			return simba4.NewRedis(b, testserver.RedisURL(server)), testserver.RedisURL(server)
		}},
		{"ZooKeeper", testserver.ZooKeeper(testserver.ZooKeeperOptions{Production: true}), func(b *testing.B, server *testserver.Server) (simba4.Store, string) {
			old := simba4.NewZooKeeper(b, server.Addr(), "old")
			return old, old.URL
		}},
	} {
		for _, mutexes := range []int{10_000, 100_000} {
			b.Run(store.name+"/"+strconv.Itoa(mutexes), func(b *testing.B) {
				for b.Loop() {
					old, url := store.use(b, testserver.StartForTest(b, store.spec))
					old.Leave(simba4.Numbered(mutexes))
					measureMigration(b, e2e.NewSiteOn(b, url), mutexes)
				}
				b.ReportMetric(0, "ns/op") // It is mostly set-up.
			})
		}
	}
}

func measureMigration(b *testing.B, s *e2e.Site, mutexes int) {
	for _, step := range [][]string{{"check"}, {"apply"}, {"cleanup", "--yes"}} {
		began := time.Now()
		p := s.Start(append([]string{"migrate", "--json"}, step...)...)
		peak := peakMemory(p.PID())
		b.ReportMetric(time.Since(began).Seconds(), step[0]+"-s")
		b.ReportMetric(float64(peak)/1024, step[0]+"-MiB")
		c := decode[migrationReport](b, p.Wait()).Counts
		if c.Mutexes != mutexes || step[0] == "apply" && c.Carried != mutexes || step[0] == "cleanup" && c.Deleted != mutexes {
			b.Fatalf("%v counted %+v, and said %s", p, c, p.Stderr())
		}
	}
}

// peakMemory watches a process to its end, and answers in KiB. The figure that
// wait4 gives would include the memory of this one, from which it was forked.
func peakMemory(pid int) (kiB int) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		_, rest, running := bytes.Cut(status, []byte("VmHWM:"))
		if !running {
			return kiB
		}
		_, _ = fmt.Fscan(strings.NewReader(string(rest)), &kiB)
	}
}
