//go:build unix

package e2e_test

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestNoCommandSendsRedisAScriptWithoutAKey(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	site, scripts := e2e.NewSiteOn(t, server.url), testserver.MonitorRedisScripts(t, server.Server)
	site.Run("lock", "job", "--", "simba", "status").WantExit(0)
	site.Run("doctor").WantExit(0)
	if keyed, keyless := scripts(); keyed == 0 || len(keyless) > 0 {
		t.Errorf("%d scripts had a key, and these had none: %.200q", keyed, keyless)
	}
}

func TestCommandsWorkWhileTheFirstSentinelIsSilent(t *testing.T) {
	t.Parallel()
	fleet, err := testserver.StartRedisSentinel(t.Context(), testserver.RedisSentinelConfig{Sentinels: 3, Steady: true})
	testserver.Check(t, err)
	t.Cleanup(func() { fleet.Close() })
	testserver.Check(t, fleet.Sentinels[0].Freeze())

	// With these timeouts, a command that waits for the silent one never ends.
	site := e2e.NewSiteOn(t, fleet.URL()+throwaway+"&read_timeout=1h&dial_timeout=1h")
	site.Run("lock", "job", "--", "simba", "status").WantExit(0)
	if doctor := site.Run("doctor").WantExit(0); !strings.Contains(doctor.Stdout(), "maxmemory-policy is noeviction") {
		t.Errorf("doctor did not examine the primary: %v", doctor)
	}
}
