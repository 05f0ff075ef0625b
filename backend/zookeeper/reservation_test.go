package zookeeper_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func (s site) reserve(lease backend.Lease) backend.BreakResult {
	s.t.Helper()
	res, err := s.store().(backend.Breaker).Break(within(s.t), backend.BreakRequest{Lease: lease, Reserve: true})
	check(s.t, err)
	return res
}

func TestPlaceholderIsAsTheFormatSaysAndCloseEndsIt(t *testing.T) {
	site := newSite(t)
	a, plain := site.open(), site.plain()
	lease := a.take("job")[0]
	res := site.reserve(lease)
	equal(t, "a repeated break", site.reserve(lease), res)
	holder := site.holder("job")
	equal(t, "holder", holder, backend.Holder{
		Session: res.ReservedBy, Token: holder.Token, Since: holder.Since, Metadata: map[string]string{"reserved": "job", "taken-from": a.ID(), "note": "released by force"},
	})
	equal(t, "anchors", site.children(plain, "/guards"), []string{fmt.Sprintf("%s-for-%s-%d", res.ReservedBy, a.ID(), lease.Token)})

	check(t, a.Close(within(t)))
	equal(t, "holder after the close", site.holder("job"), backend.Holder{})
	equal(t, "sessions after the close", site.children(plain, "/sessions"), []string{"@recovery"})
}

func TestReservationIsNoticedAtOnceAmongManyNewLeases(t *testing.T) {
	site := newSite(t)
	a := open(t, site.store(), 2*longLease)
	leases := a.take(numbered("job-", 12_000)...)
	for _, lease := range leases[:4] {
		site.reserve(lease)
	}
	equal(t, "leases", len(a.keepAlive().Leases), len(leases)-4)
}

func TestReservationLastsAsLongAsItsHolderCould(t *testing.T) {
	t.Parallel()
	const ours, longest = 3 * time.Second, 14 * time.Second
	site := siteOn(t, testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MaxSession: longest})).Addr())
	jvm := backend.Lease{Name: "jvm", Token: site.create(site.plain(), "/leases/jvm", "", zk.FlagEphemeral).Czxid}
	began := time.Now()
	equal(t, "whether the break of a JVM node's lease found no anchor", site.reserve(jvm).Unguarded, true)
	site.reserve(open(t, site.store(), ours).take("ours")[0])

	plain := site.plain()
	eventually(t, "our node's name is free", func() bool { return !slices.Contains(site.children(plain, "/leases"), "ours") })
	equal(t, "leases by then", site.children(plain, "/leases"), []string{"jvm"})
	eventually(t, "the JVM node's name is free", func() bool { return len(site.children(plain, "/leases")) == 0 })
	if lasted := time.Since(began); lasted < longest {
		t.Errorf("a holder whose timeout may be %v was waited for only %v", longest, lasted)
	}
}
