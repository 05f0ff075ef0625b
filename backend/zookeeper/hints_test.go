package zookeeper_test

import (
	"testing"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestADecoratorKeepsStateAndHints(t *testing.T) {
	res, err := newSite(t).store().OpenSession(within(t), backend.OpenRequest{LeaseDuration: longLease})
	check(t, err)
	defer res.Session.Close(within(t))
	res.Session = struct{ backend.Session }{res.Session}
	if offered := res.Offered(); offered.Watcher == nil || offered.StateStore == nil {
		t.Errorf("a wrapped session offers only %+v", offered)
	}
}

func (a *actor) watcher() backend.Watcher { return a.Session.(backend.Watcher) }

func TestHintsResumeAfterAReconnect(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	waiter, holder := far.open(), site.open()
	lease := holder.take("job")[0]
	holder.join("workers")
	waiter.watcher().Watch(backend.WatchRequest{Names: []string{"job"}, Groups: []string{"workers"}})
	awaitBoth := func() {
		waiter.awaitHint(backend.HintLease, "job")
		waiter.awaitHint(backend.HintGroup, "workers")
	}
	awaitBoth()
	waiter.reconnect(proxy)
	waiter.awaitHint(backend.HintsOn, "")
	awaitBoth()

	holder.release(lease)
	site.open().join("workers")
	awaitBoth()
}

// It runs alone, since the server counts the watches of all its clients.
func TestWatchesAreOnePerPathAndNoneLeaks(t *testing.T) {
	server := shared.Get(t)
	site := siteOn(t, server.Addr())
	watches := func(want string) {
		t.Helper()
		eventually(t, "the server has "+want+" watches", func() bool {
			count, _ := testserver.ZooKeeperStat(within(t), server, "zk_watch_count")
			return count == want
		})
	}
	waiter, holder := site.open(), site.open() // Each watches the gate.
	held := holder.take(numbered("held-", 20)...)
	holder.join("full")
	all := backend.WatchRequest{Names: append(numbered("held-", 20), numbered("free-", 20)...), Groups: []string{"full", "empty"}}
	for range 5 {
		waiter.watcher().Watch(all)
		for _, name := range all.Names {
			waiter.awaitHint(backend.HintLease, name)
		}
		watches("44")
	}

	waiter.watcher().Unwatch(all)
	watches("23")
	holder.release(held...)
	check(t, holder.Leave(within(t), backend.MembershipRequest{Groups: []string{"full"}}))
	watches("2")
	equal(t, "leases", len(site.children(site.plain(), "/leases")), 0)

	leases := waiter.take(numbered("own-", 20)...)
	waiter.keepAlive()
	watches("22")
	waiter.release(leases...)
	watches("2")
}
