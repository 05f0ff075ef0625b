package memory_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/store/memstore"
)

func TestConformance(t *testing.T) {
	store := memory.New()
	backendtest.Run(t, func(*testing.T) backend.Backend { return store }, backendtest.WithLeaseDuration(300*time.Millisecond))
}

func TestRecovery(t *testing.T) {
	backendtest.RunRecovery(t, func(*testing.T) backendtest.Forgetful {
		store := memstore.New(memstore.Config{ClockTokens: true})
		return backendtest.Forgetful{Connect: store.Connect, Forget: func() { store.Restore(memstore.Backup{}) }}
	}, backendtest.WithLeaseDuration(300*time.Millisecond), backendtest.WithClockTokens())
}

func open(t *testing.T, store backend.Backend) backend.Session {
	t.Helper()
	res, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	return res.Session
}

func expectOutcome(t *testing.T, session backend.Session, want backend.Outcome) {
	t.Helper()
	res, err := session.Acquire(t.Context(), backend.AcquireRequest{Names: []string{"job"}})
	if err != nil || res.Answers[0].Outcome != want {
		t.Fatalf("Acquire = %+v, %v; want outcome %d", res, err, want)
	}
}

func TestOptionalInterfaces(t *testing.T) {
	store := memory.New(nil)
	_, lists := store.(backend.Lister)
	_, breaks := store.(backend.Breaker)
	_, keepsState := open(t, store).(backend.StateStore)
	_, watches := open(t, store).(backend.Watcher)
	if !lists || !breaks || !keepsState || !watches {
		t.Errorf("Lister %t, Breaker %t, StateStore %t, Watcher %t", lists, breaks, keepsState, watches)
	}
	if _, watches := open(t, memory.New(memory.WithoutHints())).(backend.Watcher); watches {
		t.Error("a session of a store without hints is a Watcher")
	}
}

func TestExpiresInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		expectOutcome(t, open(t, store), backend.Granted)
		time.Sleep(time.Hour - time.Nanosecond)
		rival := open(t, store)
		expectOutcome(t, rival, backend.Held)
		time.Sleep(time.Nanosecond)
		expectOutcome(t, rival, backend.Granted)
	})
}

func TestEachURLMakesANewStore(t *testing.T) {
	for _, url := range []string{"memory:", "memory:", "MEMORY://"} {
		store, err := backend.Open(url)
		if err != nil {
			t.Fatal(err)
		}
		expectOutcome(t, open(t, store), backend.Granted)
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for _, url := range []string{"memory", "memory:name", "memory://host", "memory:?hints=off"} {
		if _, err := backend.Open(url); err == nil || !strings.Contains(err.Error(), `write "memory:"`) {
			t.Errorf("Open(%q): %v", url, err)
		}
	}
}
