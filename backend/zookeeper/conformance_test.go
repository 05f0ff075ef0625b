package zookeeper_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

type operable interface {
	backend.Backend
	backend.Validator
	backend.Lister
	backend.Breaker
}

// severable gives each session a proxy of its own, by which it can be cut off.
type severable struct {
	operable
	site    func() site
	proxies *sync.Map // by session
}

func (s severable) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	site, proxy := s.site().proxied()
	res, err := site.store().OpenSession(ctx, req)
	if err == nil {
		s.proxies.Store(res.Session, proxy)
	}
	return res, err
}

// conform spreads the sessions and the reads over the servers.
func conform(t *testing.T, addrs ...string) {
	var proxies sync.Map
	var turn atomic.Int64
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		t.Cleanup(func() {
			// ZooKeeper keeps nothing of a free name, and offers all else.
			if t.Skipped() && !strings.HasSuffix(t.Name(), "/LastTokens") {
				t.Error("the check was skipped")
			}
		})
		home := siteOn(t, strings.Join(addrs, ","))
		next := func() site { return home.at(addrs[int(turn.Add(1))%len(addrs)]) }
		return severable{home.store().(operable), next, &proxies}
	}, backendtest.WithExpirySlack(500*time.Millisecond), backendtest.WithAbandon(func(session backend.Session) {
		found, _ := proxies.Load(session)
		proxy := found.(*faultproxy.Proxy)
		proxy.Refuse()
		proxy.Reset()
	}))
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conform(t, shared.Get(t).Addr())
}
