package zookeeper_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// interrupted makes a call, gives it up once reached is closed, and expects it to fail.
func interrupted(t *testing.T, reached <-chan struct{}, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithCancel(within(t))
	go func() {
		defer cancel()
		select {
		case <-reached:
		case <-ctx.Done():
		}
	}()
	if err := call(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("the call gave %v, want it cancelled", err)
	}
}

func (a *actor) acquiring(name string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.Acquire(ctx, backend.AcquireRequest{Names: []string{name}})
		return err
	}
}

func (a *actor) releasing(lease backend.Lease) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.Release(ctx, backend.ReleaseRequest{Leases: []backend.Lease{lease}})
		return err
	}
}

// reconnect resets the session's link and waits for the next.
func (a *actor) reconnect(proxy *faultproxy.Proxy) {
	a.awaitHint(backend.HintsOn, "")
	proxy.Reset()
	a.awaitHint(backend.HintsOff, "")
	a.awaitHint(backend.HintSession, "")
}

func TestCreateWhoseReplyIsLostLeavesNoOrphan(t *testing.T) {
	for name, discover := range map[string]func(*actor, backend.Lease){
		"keep-alive": func(a *actor, lease backend.Lease) {
			equal(a.t, "leases", a.keepAlive().Leases, []backend.Lease{lease})
		},
		"acquire": func(a *actor, lease backend.Lease) {
			equal(a.t, "answer", a.acquire("job")[0], backend.Answer{Outcome: backend.AlreadyGranted, Token: lease.Token})
		},
		"release": func(*actor, backend.Lease) {},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			far, proxy := site.proxied()
			a := far.open()
			interrupted(t, proxy.DropNextReply("/leases/job").Answered(), a.acquiring("job"))
			a.reconnect(proxy)

			holder := site.holder("job")
			equal(t, "holder", holder.Session, a.ID())
			lease := backend.Lease{Name: "job", Token: holder.Token}
			discover(a, lease)
			a.release(lease)
			plain := site.plain()
			equal(t, "nodes left", len(site.children(plain, "/leases"))+len(site.children(plain, "/guards")), 0)
		})
	}
}

func TestCreateThatNeverArrivedIsNoGrant(t *testing.T) {
	far, proxy := newSite(t).proxied()
	a := far.open()
	interrupted(t, proxy.HoldNextRequest("/leases/job").Caught(), a.acquiring("job"))
	a.reconnect(proxy)
	equal(t, "leases", len(a.keepAlive().Leases), 0)
	a.take("job")
}

func TestCreateThatLandsLateIsReported(t *testing.T) {
	far, proxy := newSite(t).proxied()
	a := far.open()
	trap := proxy.HoldNextRequest("/leases/job")
	interrupted(t, trap.Caught(), a.acquiring("job"))
	trap.Deliver()
	equal(t, "leases", len(a.keepAlive().Leases), 1)
	equal(t, "outcome", a.acquire("job")[0].Outcome, backend.AlreadyGranted)
}

func TestRepeatedReleaseSparesTheSuccessor(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a, b := far.open(), site.open()
	lease := a.take("job")[0]
	a.keepAlive()
	interrupted(t, proxy.DropNextReply("/guards/").Answered(), a.releasing(lease))
	successor := b.take("job")
	a.reconnect(proxy)
	equal(t, "leases called lost", a.release(lease), nil)
	equal(t, "successor's leases", b.keepAlive().Leases, successor)
}

func TestReleaseWhoseReplyIsLostIsNoLossAfterAKeepAlive(t *testing.T) {
	far, proxy := newSite(t).proxied()
	a := far.open()
	lease := a.take("job")[0]
	interrupted(t, proxy.DropNextReply("/guards/").Answered(), a.releasing(lease))
	a.reconnect(proxy)
	equal(t, "leases", len(a.keepAlive().Leases), 0)
	equal(t, "leases called lost", a.release(lease), nil)
}

func TestReleaseFindsTheLeasesOfAnExpiredSessionLost(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a := open(t, far.store(), 2*time.Second)
	leases := a.take("released", "held")
	interrupted(t, proxy.DropNextReply("/guards/").Answered(), a.releasing(leases[0]))
	proxy.Refuse()
	proxy.Reset()
	eventually(t, "the session expires", func() bool { return site.holder("held").Token == 0 })
	proxy.Heal()
	equal(t, "leases called lost", a.release(leases...), []string{"held"})
}

func TestLateReleaseAndLateWriteSpareTheSuccessor(t *testing.T) {
	for name, late := range map[string]func(*actor, backend.Lease) bool{
		"release": func(a *actor, lease backend.Lease) bool { return a.releasing(lease)(within(a.t)) == nil },
		"write": func(a *actor, lease backend.Lease) bool {
			return errors.Is(a.write(lease, 1, "late"), backend.ErrStaleWrite)
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			far, proxy := site.proxied()
			a, b := far.open(), site.open()
			lease := a.take("job")[0]
			trap, expected := proxy.HoldNextRequest("/guards/"), make(chan bool)
			go func() { expected <- late(a, lease) }()
			<-trap.Caught()
			_, err := site.store().(backend.Breaker).Break(within(t), backend.BreakRequest{Lease: lease})
			check(t, err)
			successor := b.take("job")
			trap.Deliver()
			equal(t, "the late call ended as expected", <-expected, true)
			equal(t, "successor's leases", b.keepAlive().Leases, successor)
			state, err := b.read("job")
			check(t, err)
			equal(t, "state found", state.Found, false)
		})
	}
}

func TestLeaseFreedWhileDisconnectedIsMissingAfterwards(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a := far.open()
	leases := a.take("freed", "kept")
	a.keepAlive()
	proxy.Drop(faultproxy.ToClient)
	check(t, site.plain().Delete(site.root+"/leases/freed", -1))
	proxy.Refuse()
	proxy.Reset()
	proxy.Heal()
	equal(t, "leases", a.keepAlive().Leases, leases[1:])
}

func TestExpiredSessionNeverBecomesAnother(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a := open(t, far.store(), 2*time.Second)
	a.take("job")
	a.awaitHint(backend.HintsOn, "")
	proxy.Refuse()
	proxy.Reset()
	a.awaitHint(backend.HintsOff, "")
	queued := make(chan error)
	go func() { queued <- a.acquiring("queued")(within(t)) }()
	eventually(t, "the session expires", func() bool { return site.holder("job").Token == 0 })
	before := proxy.Stats().Connections
	proxy.Heal()

	if err := <-queued; !errors.Is(err, backend.ErrSessionExpired) {
		t.Errorf("the waiting call gave %v", err)
	}
	a.awaitHint(backend.HintSession, "")
	if _, err := a.KeepAlive(within(t), backend.KeepAliveRequest{}); !errors.Is(err, backend.ErrSessionExpired) {
		t.Errorf("keep-alive gave %v", err)
	}
	check(t, a.Close(within(t)))
	equal(t, "holder", site.holder("queued"), backend.Holder{})
	equal(t, "connections since the expiry", proxy.Stats().Connections-before, 1)
}

// It runs alone, so that every new goroutine is its own.
func TestNothingIsLeftBehind(t *testing.T) {
	site := siteOn(t, shared.Get(t).Addr())
	far, proxy := site.proxied()
	earlier := goleak.IgnoreCurrent()
	settles := func(after string) {
		t.Helper()
		proxy.Heal()
		eventually(t, "connections and goroutines end after "+after, func() bool { return proxy.Stats().Open == 0 && goleak.Find(earlier) == nil })
	}

	far.holder("job")
	settles("a read")

	store := far.store()
	a := open(t, store, longLease)
	before := proxy.Stats().Connections
	a.take("job")
	a.Session.(backend.Watcher).Watch(backend.WatchRequest{Names: []string{"other"}, Groups: []string{"workers"}})
	_, err := store.Members(within(t), backend.MembersRequest{Groups: []string{"workers"}})
	check(t, err)
	equal(t, "connections made for a read beside a session", proxy.Stats().Connections, before)
	check(t, a.Close(within(t)))
	settles("a close")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	a = far.open()
	a.take("job")
	_ = a.Close(ended)
	settles("a close with an ended context")
	equal(t, "holder", site.holder("job"), backend.Holder{})

	a = far.open()
	interrupted(t, proxy.HoldNextRequest("/leases/job").Caught(), a.acquiring("job"))
	if a.Close(ended) == nil {
		t.Error("a close that the server never saw gave no error")
	}
	eventually(t, "the driver stops", func() bool {
		return !strings.Contains(fmt.Sprint(goleak.Find(earlier)), "go-zookeeper")
	})
	settles("a close on a silent link")

	interrupted(t, proxy.HoldNextRequest("").Caught(), func(ctx context.Context) error {
		_, err := far.store().OpenSession(ctx, backend.OpenRequest{LeaseDuration: longLease})
		return err
	})
	settles("an open that was given up")
}

func TestUnreachableServersAreReportedAndPassedOver(t *testing.T) {
	site := newSite(t)
	refusing, refuser := site.proxied()
	silent, silencer := site.proxied()
	refuser.Refuse()
	silencer.Hold(faultproxy.Both)

	_, err := refusing.store().Holders(within(t), backend.HoldersRequest{})
	if err == nil || !strings.Contains(err.Error(), refusing.addr) {
		t.Errorf("error %v does not name the server", err)
	}
	began := time.Now()
	_, err = silent.store(zookeeper.WithConnectionTimeout(50*time.Millisecond)).Holders(within(t), backend.HoldersRequest{})
	if err == nil || time.Since(began) > 10*time.Second {
		t.Errorf("a silent server gave %v after %v", err, time.Since(began))
	}
	open(t, site.at(refusing.addr+","+silent.addr+","+site.addr).store(), 6*time.Second).take("job")
}
