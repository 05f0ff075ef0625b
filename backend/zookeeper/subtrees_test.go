package zookeeper_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
)

// restrict adds open children to the root, and lets nobody add more.
func (s site) restrict(admin *zk.Conn, children ...string) {
	s.t.Helper()
	_, _ = admin.SetACL(s.root, zk.WorldACL(zk.PermAll), -1) // The root may not exist yet.
	for _, child := range children {
		s.create(admin, "/"+child, "", zk.FlagPersistent)
	}
	_, err := admin.SetACL(s.root, zk.WorldACL(zk.PermRead|zk.PermAdmin), -1)
	check(s.t, err)
}

func (s site) expectRefusal(err error, want string, blamesCredentials bool) {
	s.t.Helper()
	text := strings.ReplaceAll(fmt.Sprint(err), s.root, "ROOT")
	if !errors.Is(err, backend.ErrRefused) || !strings.Contains(text, want) || strings.Contains(text, "credentials") != blamesCredentials {
		s.t.Errorf("got %q, want a refusal with %q", text, want)
	}
}

func (s site) openError() error {
	_, err := s.store().OpenSession(within(s.t), backend.OpenRequest{LeaseDuration: longLease})
	return err
}

func TestARootThatWasSetUpForTheJVMNamesTheNodesToCreate(t *testing.T) {
	site := newSite(t)
	admin, breaker := site.plain(), site.store().(backend.Breaker)
	site.restrict(admin, "leases", "groups")
	const advice = "create ROOT/guards, ROOT/sessions, ROOT/queues, ROOT/state,"
	site.expectRefusal(site.openError(), advice, false)

	jvm := backend.Lease{Name: "job", Token: site.create(admin, "/leases/job", "", zk.FlagEphemeral).Czxid}
	equal(t, "the listed token", site.listed().Holders["job"].Token, jvm.Token)
	_, err := breaker.Break(within(t), backend.BreakRequest{Lease: jvm, Reserve: true})
	site.expectRefusal(err, advice, false)
	broken, err := breaker.Break(within(t), backend.BreakRequest{Lease: jvm})
	check(t, err)
	equal(t, "freed", broken.Freed, true)

	site.restrict(admin, "guards", "sessions", "state")
	a := site.open()
	a.join("group")
	check(t, a.write(a.take("job")[0], 1, "value"))
}

func TestLocksNeedNeitherGroupsNorState(t *testing.T) {
	site := newSite(t)
	admin := site.plain()
	site.restrict(admin, "leases", "guards", "sessions")
	a := site.open()
	lease := a.take("job")[0]
	site.expectRefusal(a.write(lease, 1, "value"), "create ROOT/state,", false)
	site.expectRefusal(a.Join(within(t), backend.MembershipRequest{Groups: []string{"group"}}), "create ROOT/groups,", false)
	equal(t, "leases", a.keepAlive().Leases, []backend.Lease{lease})
	a.release(lease)

	_, err := admin.SetACL(site.root+"/guards", zk.WorldACL(zk.PermRead), -1)
	check(t, err)
	_, err = a.Acquire(within(t), backend.AcquireRequest{Names: []string{"job"}})
	site.expectRefusal(err, "ROOT/guards: an ACL", true)
}

func TestARootWithoutReadableLeasesMayMeanWrongCredentials(t *testing.T) {
	site := newSite(t)
	site.restrict(site.plain(), "other")
	site.expectRefusal(site.openError(), "create ROOT/leases, ROOT/guards, ROOT/sessions, ROOT/groups, ROOT/queues, ROOT/state,", true)

	below := site
	below.root += "/missing"
	site.expectRefusal(below.openError(), "create ROOT/missing,", true)
}
