package faultlink_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/faultlink"
	"github.com/simba-go/simba/internal/memstore"
)

func open(t *testing.T, store backend.Backend, notify func(backend.Hint)) backend.Session {
	t.Helper()
	res, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute, Notify: notify})
	if err != nil {
		t.Fatal(err)
	}
	return res.Session
}

// stateless hides a session's optional interfaces.
type stateless struct{ backend.Backend }

func (s stateless) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := s.Backend.OpenSession(ctx, req)
	res.Session = struct{ backend.Session }{res.Session}
	return res, err
}

func TestSessionsKeepTheirOptionalInterfaces(t *testing.T) {
	for store, want := range map[backend.Backend][2]bool{
		memstore.New(memstore.Config{}):              {true, true},
		memstore.New(memstore.Config{NoHints: true}): {false, true},
		stateless{memstore.New(memstore.Config{})}:   {false, false},
	} {
		session := open(t, faultlink.New(store), nil)
		_, watches := session.(backend.Watcher)
		_, keepsState := session.(backend.StateStore)
		if got := [2]bool{watches, keepsState}; got != want {
			t.Errorf("Watcher and StateStore: got %v, want %v", got, want)
		}
	}
}

func TestACutLinkDropsHints(t *testing.T) {
	link, heard := faultlink.New(memstore.New(memstore.Config{})), 0
	watcher := open(t, link, func(backend.Hint) { heard++ }).(backend.Watcher)
	for i, change := range []func(){link.Fail, link.Heal, link.Silence, link.Heal} {
		change()
		heard = 0
		if watcher.Watch(backend.WatchRequest{Names: []string{"a"}}); heard != i%2 {
			t.Errorf("step %d: %d hints", i, heard)
		}
	}
}

func TestFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := faultlink.New(memstore.New(memstore.Config{}))
		session, began := open(t, link, nil), time.Now()
		acquire := func() (backend.AcquireResult, error) {
			return session.Acquire(t.Context(), backend.AcquireRequest{Names: []string{"a"}})
		}
		link.Silence()
		time.AfterFunc(time.Second, link.Heal)
		if _, err := acquire(); !errors.Is(err, faultlink.ErrDown) || time.Since(began) != time.Second {
			t.Errorf("silence: %v after %v", err, time.Since(began))
		}
		link.Once("Acquire", faultlink.LoseReply)
		if _, err := acquire(); !errors.Is(err, faultlink.ErrDown) {
			t.Errorf("a lost reply: %v", err)
		}
		if res, err := acquire(); err != nil || res.Answers[0].Outcome != backend.AlreadyGranted {
			t.Errorf("after a lost reply: %+v, %v", res, err)
		}
		link.Delay(time.Second)
		if _, err := acquire(); err != nil || time.Since(began) != 3*time.Second || link.Count("Acquire") != 4 {
			t.Errorf("a delay: %v after %v and %d calls", err, time.Since(began), link.Count("Acquire"))
		}
	})
}
