package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestZooKeeper(t *testing.T) {
	t.Parallel()
	addr := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MinSession: 30 * time.Second, MaxSession: longLease})).Addr()
	url := "zookeeper://app:right@" + addr + "/simba"
	examine(t, url).isHealthy("reach round-trip privileges clock session-timeout recovery stamps records")
	examineFor(t, url, 2*longLease).has("session-timeout", Warn, "grants 1m0s for a lease of 2m0s")
	examineFor(t, url, 20*time.Second).has("session-timeout", Warn, "grants 30s for a lease of 20s")
	examine(t, strings.Replace(url, "right", "wrong", 1)).has("privileges", Fail, "ACL")
}
