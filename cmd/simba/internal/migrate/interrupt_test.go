package migrate_test

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// A kill ends a run at its nth point. It reports false if the run has fewer.
type kill func(s site, step command, n int) (killed bool)

func TestKilledAtAnyStepAndRunAgain(t *testing.T) {
	t.Parallel()
	stores := map[string]struct {
		newSite func(*testing.T) site
		kill    kill
	}{
		"MySQL":     {func(t *testing.T) site { s, _ := mySQLSite(t, &mySQL); return s }, killAfterRequest},
		"MariaDB":   {func(t *testing.T) site { s, _ := mySQLSite(t, &mariaDB); return s }, killAfterRequest},
		"Redis":     {func(t *testing.T) site { s, _ := redisSite(t); return s }, killAfterRequest},
		"ZooKeeper": {func(t *testing.T) site { s, _ := zooKeeperSite(t); return s }, killAfterRequest},
		// A Cluster's clients find their way round a proxy.
		"Cluster": {clusterSite, killAfterPage},
	}
	for name, store := range stores {
		for stepName, steps := range map[string][]command{"apply": {apply}, "cleanup": {apply, cleanup}} {
			if name == "ZooKeeper" && stepName == "apply" {
				continue // It writes nothing.
			}
			t.Run(name+"/"+stepName, func(t *testing.T) {
				t.Parallel()
				states := 0
				for n := 1; n > 0; states++ {
					from := n
					if !t.Run("", func(t *testing.T) { n = killAndFinish(store.newSite(t), store.kill, steps, n) }) {
						return
					}
					if n == from {
						t.SkipNow() // Run reports success for a subtest that was skipped, too.
					}
				}
				if states < 2 {
					t.Error("no run was killed after it had changed the store")
				}
			})
		}
	}
}

// killAndFinish kills the last of the steps at each point from the nth, until one
// leaves the store changed, and then finishes the migration. It returns the next
// point, or 0 if there is none.
func killAndFinish(s site, kill kill, steps []command, n int) (next int) {
	t, step := s.t, steps[len(steps)-1]
	tokens := simba4.Numbered(6)
	s.Leave(tokens)
	s.Join("billing", "a")()
	found := s.run(checkStep, plain)
	for _, earlier := range steps[:len(steps)-1] {
		s.run(earlier, plain).succeeds()
	}
	for before := s.Dump(); next == 0 && kill(s, step, n); n++ {
		if !slices.Equal(s.Dump(), before) {
			next = n + 1
		}
	}

	s.run(step, plain).succeeds()
	if len(steps) > 1 {
		for _, old := range oldPlaces {
			want(t, "the presence of "+old, s.has(old), false)
		}
	}
	want(t, "pending tokens", s.run(checkStep, plain).succeeds().Counts.Pending, 0)
	for name, token := range newNode(t, s.url, time.Minute).take(slices.Collect(maps.Keys(tokens))...) {
		if old := found.listed[name].Token; old == 0 || token <= old {
			t.Errorf("%s got the token %d after %d", name, token, old)
		}
	}
	return next
}

// killAfterRequest lets n requests reach the server. It returns once the server
// has dealt with them.
func killAfterRequest(s site, step command, n int) (killed bool) {
	location, err := url.Parse(s.url)
	check(s.t, err)
	proxy, err := faultproxy.Start(location.Host)
	check(s.t, err)
	defer proxy.Close()
	store, err := storeconn.Open(strings.Replace(s.url, location.Host, proxy.Addr(), 1))
	check(s.t, err)
	m, err := migrate.New(store, store, migrate.Options{StepTimeout: time.Minute})
	check(s.t, err)

	ctx, cancel := context.WithCancel(s.t.Context())
	frozen, ended := proxy.FreezeAfter(n), make(chan error, 1)
	go func() {
		_, err := step(m, ctx)
		ended <- err
	}()
	select {
	case <-frozen:
		killed = true
	case err := <-ended:
		check(s.t, err)
	}
	cancel()
	proxy.Heal()
	if killed {
		<-ended
	}
	store.Close()
	await(s.t, "the server's hanging up", func() bool { return proxy.Stats().Open == 0 })
	return killed
}

func killAfterPage(s site, step command, n int) (killed bool) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	store := open(s.t, s.url)
	m, err := migrate.New(store, store, migrate.Options{StepTimeout: time.Minute, Progress: func(string, int) {
		if n--; n == 0 {
			cancel()
		}
	}})
	check(s.t, err)
	if _, err = step(m, ctx); !errors.Is(err, context.Canceled) {
		check(s.t, err)
	}
	return ctx.Err() != nil
}
