package faultlink_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

func open(t *testing.T, store backend.Backend, notify func(backend.Hint)) backend.OpenResult {
	t.Helper()
	res, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute, Notify: notify})
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func TestACutLinkDropsHints(t *testing.T) {
	link, heard := faultlink.New(memstore.New(memstore.Config{})), 0
	watcher := open(t, link, func(backend.Hint) { heard++ }).Offered().Watcher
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
		session, began := open(t, link, nil).Session, time.Now()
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
