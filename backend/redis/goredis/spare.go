package goredis

import (
	"context"
	"net"

	driver "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// singleClient is a *driver.Client, wrapped or not.
type singleClient interface{ Options() *driver.Options }

// optionsOf returns options from which NewClient makes a client like this one. The driver
// has replaced each "none" by 0, which it would now read as "the default".
func optionsOf(client singleClient) *driver.Options {
	opts := *client.Options()
	opts.ReadTimeout, opts.WriteTimeout, opts.MaxRetries = orNone(opts.ReadTimeout), orNone(opts.WriteTimeout), orNone(opts.MaxRetries)
	opts.PushNotificationProcessor = nil // It belongs to one client.
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &opts
}

func orNone[Limit ~int | ~int64](limit Limit) Limit {
	if limit <= 0 {
		return -1
	}
	return limit
}

// spareSize covers the calls that a Simba client has in flight. Connections are dialled only as needed.
const spareSize = 16

// newSpare returns a client for the same servers, with connections of its own, and without the
// limits and the cache that are meant for the application. A nil dial keeps the client's dialer.
func newSpare(client driver.UniversalClient, dial dialer) driver.UniversalClient {
	if cluster, ok := client.(clusterClient); ok {
		opts := *cluster.Options()
		opts.ReadTimeout, opts.WriteTimeout, opts.MaxRedirects = orNone(opts.ReadTimeout), orNone(opts.WriteTimeout), orNone(opts.MaxRedirects)
		opts.ClientSideCacheConfig, opts.MaintNotificationsConfig = nil, nil
		newNode := opts.NewClient
		opts.NewClient = func(node *driver.Options) *driver.Client {
			node.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
			return newNode(forSpare(node))
		}
		return driver.NewClusterClient(&opts)
	}
	opts := optionsOf(client.(singleClient))
	if dial != nil {
		opts.Dialer = dial
	}
	return driver.NewClient(forSpare(opts))
}

func forSpare(opts *driver.Options) *driver.Options {
	opts.PoolSize, opts.MaxConcurrentDials, opts.PipelinePoolSize = spareSize, spareSize, -1
	opts.MinIdleConns, opts.MaxIdleConns, opts.MaxActiveConns, opts.PoolTimeout = 0, 0, 0, 0
	opts.Limiter, opts.ClientSideCache, opts.ClientSideCacheConfig = nil, nil, nil
	opts.ContextTimeoutEnabled = true
	return opts
}
