//go:build unix

package e2e_test

import (
	"io"
	"log"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestAZooKeeperRootForJVMNodesNamesWhatItLacks(t *testing.T) {
	t.Parallel()
	server := startZooKeeper(t)
	admin, _, err := zk.Connect([]string{server.Addr()}, e2e.Patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err == nil {
		defer admin.Close()
		err = admin.AddAuth("digest", []byte("admin:secret"))
	}
	create := func(acl []zk.ACL, nodes ...string) {
		for _, node := range nodes {
			if err == nil {
				_, err = admin.Create(node, nil, zk.FlagPersistent, acl)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	forApp := zk.DigestACL(zk.PermAll&^zk.PermAdmin, "app", password)
	create(append(zk.AuthACL(zk.PermAll), zk.WorldACL(zk.PermRead)...), "/simba")
	create(forApp, "/simba/leases", "/simba/groups")

	site := e2e.NewSiteOn(t, server.url)
	const advice = "create /simba/guards, /simba/sessions, /simba/queues, /simba/state, and grant"
	if refused := site.Run("lock", "job", "--", "true").WantExit(69).WantMessage(advice); strings.Contains(refused.Stderr(), "credentials") {
		t.Errorf("the credentials are blamed: %v", refused)
	}
	if doctor := site.Run("doctor").WantExit(1); !strings.Contains(strings.Join(strings.Fields(doctor.Stdout()), " "), advice) {
		t.Errorf("doctor does not name the nodes: %v", doctor)
	}
	site.Status()

	create(forApp, "/simba/guards", "/simba/sessions", "/simba/state")
	site.Run("lock", "job", "--", "true").WantExit(0)
	site.Run("doctor").WantExit(0)
}
