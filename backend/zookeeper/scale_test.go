package zookeeper_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

func TestKeepAliveReadsEachLeaseOnce(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a := open(t, far.store(), 2*longLease)
	leases := a.take(numbered("job-", 10_000)...)
	for range 3 {
		equal(t, "leases", len(a.keepAlive().Leases), len(leases))
	}
	eventually(t, "the reads in the background are over", func() bool {
		before := proxy.Stats().Writes
		a.keepAlive()
		return proxy.Stats().Writes-before <= 5
	})

	check(t, site.plain().Delete(site.root+"/leases/job-77", -1))
	before := proxy.Stats().Writes
	equal(t, "leases", len(a.keepAlive().Leases), len(leases)-1)
	// A sync, a read of the marker, a confirm, a read of the lost lease, the deletion of its anchor, and perhaps a ping
	// and the marker's renewal.
	if requests := proxy.Stats().Writes - before; requests > 7 {
		t.Errorf("the keep-alive sent %d requests", requests)
	}
}

func TestOneKeepAliveHasAWholeBurstRead(t *testing.T) {
	site := newSite(t)
	a, plain := open(t, site.store(), 2*longLease), site.plain()
	for part := range slices.Chunk(a.take(numbered("job-", 4100)...), 500) {
		var deletions []any
		for _, lease := range part {
			deletions = append(deletions, &zk.DeleteRequest{Path: site.root + "/leases/" + lease.Name, Version: -1})
		}
		_, err := plain.Multi(deletions...)
		check(t, err)
	}
	a.keepAlive()
	// The session deletes the anchor of each lease that it finds gone.
	eventually(t, "no anchor is left", func() bool {
		_, anchors, err := plain.Exists(site.root + "/guards")
		return err == nil && anchors.NumChildren == 0
	})
	equal(t, "leases", len(a.keepAlive().Leases), 0)
}

func TestLoneLockTakesTwoRoundTrips(t *testing.T) {
	far, proxy := newSite(t).proxied()
	a := far.open()
	eventually(t, "a lock is brief enough to be trusted", func() bool {
		before := proxy.Stats().RoundTrips
		a.release(a.take("job")...)
		return proxy.Stats().RoundTrips-before == 2
	})
}

func TestBatchIsPipelined(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a, names := far.open(), numbered("job-", 1024)
	site.open().take(names[:512]...)
	site.open().take(names[700], names[900])

	// Sent call by call, the held names alone would take twice our patience.
	proxy.Delay(faultproxy.ToClient, 2*patience/512)
	outcomes := map[backend.Outcome]int{}
	for _, answer := range a.acquire(names...) {
		outcomes[answer.Outcome]++
	}
	equal(t, "outcomes", outcomes, map[backend.Outcome]int{backend.Held: 514, backend.Granted: 510})
}

// fill takes long names until the session is refused one.
func (a *actor) fill() (leases []backend.Lease, refusal error) {
	for batch := 0; refusal == nil; batch++ {
		names := numbered(fmt.Sprint(strings.Repeat("x", 240), batch, "-"), 1024)
		for i, answer := range a.acquire(names...) {
			if answer.Outcome == backend.Granted {
				leases = append(leases, backend.Lease{Name: names[i], Token: answer.Token})
			} else {
				refusal = answer.Err
			}
		}
	}
	return leases, refusal
}
