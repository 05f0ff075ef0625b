package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// A script runs as one step, so no write can come between the check and the
// HSET. Lua's numbers are floats, which round large tokens, so tokens are
// compared as text, padded to one length.
var fencedSet = redis.NewScript(`
local highest = redis.call('HGET', KEYS[1], 'token')
if highest and ARGV[1] < highest then
	return 0
end
redis.call('HSET', KEYS[1], 'token', ARGV[1], 'value', ARGV[2])
return 1`)

// keys are hashes that each refuse a token below the highest they have seen. One
// that expires or is evicted forgets that token.
type keys struct{ client redis.UniversalClient }

// Write reports false if the token is stale.
func (k keys) Write(ctx context.Context, key string, token int64, value string) (bool, error) {
	return fencedSet.Run(ctx, k.client, []string{key}, fmt.Sprintf("%019d", token), value).Bool()
}

// Read returns a key's value, and the token that wrote it.
func (k keys) Read(ctx context.Context, key string) (value string, token int64, err error) {
	fields, err := k.client.HGetAll(ctx, key).Result()
	if err != nil || len(fields) == 0 {
		return "", 0, err
	}
	token, err = strconv.ParseInt(fields["token"], 10, 64)
	return fields["value"], token, err
}
