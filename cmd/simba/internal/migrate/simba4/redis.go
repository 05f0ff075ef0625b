package simba4

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/store/redisurl"
)

// Redis is a server or a Cluster.
type Redis struct {
	t     testing.TB
	store storeconn.Redis
}

// NewRedis connects to a store.
func NewRedis(t testing.TB, url string) *Redis {
	target, err := redisurl.Open(url)
	check(t, err)
	t.Cleanup(func() { target.Client.Close() })
	return &Redis{t, storeconn.Redis{Target: target}}
}

// Do sends a command.
func (r *Redis) Do(command ...any) {
	r.t.Helper()
	check(r.t, r.store.Client.Do(context.Background(), command...).Err())
}

// Leave implements [Store].
func (r *Redis) Leave(tokens map[string]int64) {
	_, err := r.store.Client.Pipelined(r.t.Context(), func(pipe redis.Pipeliner) error {
		for name, token := range tokens {
			pipe.Set(r.t.Context(), "simba:{"+name+"}:fence", token, 0)
			pipe.Set(r.t.Context(), "simba:{"+name+"}:token", token, 0)
		}
		return nil
	})
	check(r.t, err)
}

// Hold implements [Store].
func (r *Redis) Hold(mutex, owner string) (stop func()) {
	r.Do("SET", "simba:{"+mutex+"}", owner, "EX", 3600)
	return func() { r.Do("DEL", "simba:{"+mutex+"}") }
}

// Join implements [Store].
func (r *Redis) Join(group, member string) (stop func()) {
	key := "simba:{" + group + "}:members"
	r.Do("ZADD", key, time.Now().Add(time.Hour).UnixMilli(), member)
	return func() { r.Do("ZADD", key, 1, member) }
}

// Dump implements [Store].
func (r *Redis) Dump() (lines []string) {
	next := r.store.Scan("")
	for more := true; more; {
		keys, goesOn, err := next(r.t.Context())
		check(r.t, err)
		for _, key := range keys {
			lines = append(lines, fmt.Sprintf("%s %q", key, r.store.Client.Dump(r.t.Context(), key).Val()))
		}
		more = goesOn
	}
	slices.Sort(lines)
	return lines
}
