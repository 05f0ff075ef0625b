package worker

import (
	"context"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba"
	_ "github.com/simba-go/simba/backend/mysql"    // registers its URL schemes
	_ "github.com/simba-go/simba/backend/postgres" // likewise
	"github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"    // likewise
	_ "github.com/simba-go/simba/backend/zookeeper" // likewise
)

// Store says how a worker reaches the store through its proxies.
type Store struct {
	URL string
	// Sentinel, if set, is used instead of the URL. It names the primary by its real
	// address, so the worker looks each address up in Proxies when it dials.
	Sentinel, Master string
	Proxies          map[string]string
}

func (s Store) open(opts ...simba.Option) (*simba.Client, error) {
	if s.Sentinel == "" {
		return simba.Open(s.URL, opts...)
	}
	return simba.New(goredis.New(redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: s.Master, SentinelAddrs: []string{s.Sentinel}, Dialer: s.dial, ContextTimeoutEnabled: true,
	})), opts...)
}

func (s Store) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	proxy, known := s.Proxies[addr]
	if !known {
		return nil, fmt.Errorf("there is no proxy for %s", addr)
	}
	return new(net.Dialer).DialContext(ctx, network, proxy)
}
