package statebatch_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba"
	_ "github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const partitions = 1024

// member checkpoints each of its partitions every second, 50 ms from the store.
type member struct {
	*simba.Client
	proxy           *faultproxy.Proxy
	saving, failing atomic.Int64
}

func join(t *testing.T, server *testserver.Server, url func(addr string) string, lease time.Duration) *member {
	proxy, err := faultproxy.Start(server.Addr())
	testserver.Check(t, err)
	t.Cleanup(func() { proxy.Close() })
	proxy.Delay(faultproxy.Both, 25*time.Millisecond)
	m := &member{proxy: proxy}
	m.Client, err = simba.Open(url(proxy.Addr()), simba.WithLeaseDuration(lease), simba.WithLogger(slog.New(slog.DiscardHandler)),
		simba.WithListener(func(e simba.Event) {
			if e.Type == simba.EventAcquireFailed {
				m.failing.Add(1)
			}
		}))
	testserver.Check(t, err)
	t.Cleanup(func() { m.Close() })
	go m.Group("stream", partitions).Run(t.Context(), m.checkpoint) //nolint:errcheck // the test would find no owner
	return m
}

func (m *member) checkpoint(ctx context.Context, term *simba.Term, _ int) error {
	for ticks, first := time.Tick(time.Second), true; ; first = false {
		if err := term.Checkpoint(ctx, []byte("offset")); err != nil && ctx.Err() == nil {
			m.failing.Add(1)
		}
		if first {
			m.saving.Add(1)
			defer m.saving.Add(-1)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestCheckpointsDoNotStarveATakeover(t *testing.T) {
	for name, store := range map[string]struct {
		spec testserver.Spec
		url  func(addr string) string
	}{
		"postgres": {testserver.Postgres(testserver.Durable), func(addr string) string { return testserver.PostgresURL(addr, "postgres") }},
		"redis":    {testserver.Redis(), func(addr string) string { return "redis://" + addr + "?recovery-wait=0" }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartForTest(t, store.spec)
			survivor, victim := join(t, server, store.url, 20*time.Second), join(t, server, store.url, 4*time.Second)
			eventually(t, "both members to checkpoint", func() bool {
				return victim.saving.Load() > 0 && survivor.saving.Load()+victim.saving.Load() == partitions
			})
			victim.proxy.Refuse()
			victim.proxy.Reset()
			eventually(t, "the survivor to checkpoint every partition", func() bool { return survivor.saving.Load() == partitions })
			if failed := survivor.failing.Load(); failed > 0 {
				t.Errorf("%d acquires or checkpoints failed", failed)
			}
		})
	}
}
