package goredis

import (
	"context"
	"time"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/internal/store/redissentinel"
)

// Sentinels implements [redis.Sentinels], with connections of its own.
type Sentinels struct{ quorum *redissentinel.Quorum }

// NewSentinels returns the Sentinels of a failover client, for [redis.WithSentinels]. Of
// the options it uses the primary's name and the Sentinels' addresses, account, dialer and
// TLS settings. It finds the other Sentinels by itself, and does not call any yet. Close
// it after the Simba client.
func NewSentinels(opts *driver.FailoverOptions) *Sentinels {
	return &Sentinels{redissentinel.New(opts)}
}

// Vouch implements [redis.Sentinels].
func (s *Sentinels) Vouch(ctx context.Context, runID string, maxAge time.Duration) (time.Duration, error) {
	return s.quorum.Vouch(ctx, runID, maxAge)
}

// Close frees the connections.
func (s *Sentinels) Close() error { return s.quorum.Close() }
