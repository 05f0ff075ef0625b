//go:build unix

package e2e_test

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestWaitingCommandsHaveOneConnectionEach(t *testing.T) {
	const each = 5
	for name, start := range map[string]func(*testing.T) server{"PostgreSQL": startPostgres, "MariaDB": mySQLStarter(testserver.MariaDB)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			proxy, counted := server.behindProxy(t)
			s := e2e.NewSiteOn(t, server.url)
			holder := s.Start("lock", "a", "--lease-duration", "5m", "-c", "echo held; while [ ! -e done ]; do sleep 0.05; done").AwaitOutput("held")

			var waiters []*e2e.Process
			for range each {
				for _, verb := range []string{"lock a", "once a --cron @yearly --tolerance 9000h"} {
					args := strings.Fields(verb + " --lease-duration 5m --renew-interval 100ms --connect-timeout 1m --store " + counted + " -- true")
					waiters = append(waiters, s.Start(args...))
				}
			}
			s.AwaitSessions(len(waiters) + 1)
			before := proxy.Stats().RoundTrips
			e2e.Await(t, "many keep-alives and polls", func() bool { return proxy.Stats().RoundTrips > before+20*len(waiters) })
			if dialled := proxy.Stats().Connections; dialled != len(waiters) {
				t.Errorf("%d waiting commands have dialled %d connections", len(waiters), dialled)
			}

			s.Write("done", "")
			for _, p := range append(waiters, holder) {
				p.WantExit(0)
			}
		})
	}
}
