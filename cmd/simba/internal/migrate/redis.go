package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/layout"
)

// A 4.x key is oldPrefix, a name and a suffix. No 5.x key begins so, whatever the name.
const (
	oldPrefix     = "simba:{"
	ownerSuffix   = "}"
	fenceSuffix   = "}:fence"
	tokenSuffix   = "}:token"
	membersSuffix = "}:members"
)

// mutexSuffixes are in order of rank. A mutex is reported when SCAN returns the
// first of these keys that it has, so no names need be remembered. The fence leads
// because it alone cannot expire during the walk.
var mutexSuffixes = []string{fenceSuffix, ownerSuffix, tokenSuffix}

const (
	// removeMutexScript deletes a mutex unless it has an owner or its fence has changed.
	// KEYS are its fence, owner and token; ARGV[1] is the fence that was seen.
	removeMutexScript = `
local function text(key)
  return redis.call('TYPE', key).ok == 'string' and redis.call('GET', key)
end
if text(KEYS[2]) or (text(KEYS[1]) or '') ~= ARGV[1] then return 0 end
for _, key in ipairs(KEYS) do
  if text(key) then redis.call('DEL', key) end
end
return 1`

	scriptClock = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`

	// removeGroupScript deletes the members KEYS[1], unless one is live. A score is an expiry time.
	removeGroupScript = scriptClock + `
if redis.call('ZCOUNT', KEYS[1], string.format('(%.0f', now), '+inf') > 0 then return 0 end
redis.call('DEL', KEYS[1])
return 1`

	// raiseScript sets the token of the 5.x lease KEYS[1] to ARGV[1], unless the lease is
	// held or its token is as high.
	// Tokens are compared as text, since Lua's numbers are exact only to 2^53.
	raiseScript = scriptClock + `
local session, token, expires = unpack(redis.call('HMGET', KEYS[1], 'session', 'token', 'expires'))
if session and session ~= '' and tonumber(expires) > now then return 0 end
if token and (#token > #ARGV[1] or (#token == #ARGV[1] and token >= ARGV[1])) then return 0 end
redis.call('HSET', KEYS[1], 'session', '', 'token', ARGV[1], 'expires', '0')
return 1`
)

// redisStore is both a source and a target.
type redisStore struct {
	*storeconn.Redis
	lastTokens
}

func (s redisStore) scan() pager {
	next := s.Scan(oldPrefix)
	return func(ctx context.Context) ([]*Record, bool, error) {
		keys, more, err := next(ctx)
		if len(keys) == 0 {
			return nil, more, err
		}
		records, err := s.read(ctx, keys)
		return records, more, err
	}
}

func (s redisStore) read(ctx context.Context, keys []string) ([]*Record, error) {
	now, err := s.Client.Time(ctx).Result()
	if err != nil {
		return nil, err
	}
	pipe := s.Client.Pipeline()
	readers := make([]func() *Record, len(keys))
	for i, key := range keys {
		readers[i] = readKey(ctx, pipe, key, now)
	}
	if err := execute(ctx, pipe); err != nil {
		return nil, err
	}
	var records []*Record
	for _, read := range readers {
		if record := read(); record != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// execute runs a pipeline of reads, for which a missing key or one of another type is an answer.
func execute(ctx context.Context, pipe redis.Pipeliner) error {
	cmds, failure := pipe.Exec(ctx)
	isAnswer := func(err error) bool { return err == nil || errors.Is(err, redis.Nil) || isWrongType(err) }
	for _, cmd := range cmds {
		if !isAnswer(cmd.Err()) {
			return cmd.Err()
		}
	}
	if isAnswer(failure) {
		return nil
	}
	return failure
}

func isWrongType(err error) bool { return redis.HasErrorPrefix(err, "WRONGTYPE") }

// readKey queues the reads for a key, and returns what makes a record of their
// replies. That gives nil for a key which is gone, or whose mutex is reported under
// a key that comes earlier in mutexSuffixes.
func readKey(ctx context.Context, pipe redis.Pipeliner, key string, now time.Time) func() *Record {
	other := func() *Record { return &Record{Kind: Other, Name: key, Note: "4.x made no such key; left alone"} }
	rest := strings.TrimPrefix(key, oldPrefix)
	if name, isGroup := strings.CutSuffix(rest, membersSuffix); isGroup {
		live := pipe.ZRangeByScore(ctx, key, &redis.ZRangeBy{Min: fmt.Sprint("(", now.UnixMilli()), Max: "+inf", Count: maxOwners})
		members := pipe.ZCard(ctx, key)
		return func() *Record {
			if live.Err() != nil {
				return other()
			}
			if members.Val() == 0 {
				return nil
			}
			return &Record{Kind: Group, Name: name, Active: len(live.Val()) > 0, Owners: live.Val()}
		}
	}
	rank := slices.IndexFunc(mutexSuffixes, func(suffix string) bool { return strings.HasSuffix(rest, suffix) })
	if rank < 0 {
		return other
	}
	name := strings.TrimSuffix(rest, mutexSuffixes[rank])
	var values []*redis.StringCmd
	for _, key := range mutexKeys(name)[:max(rank+1, 2)] {
		values = append(values, pipe.Get(ctx, key))
	}
	return func() *Record {
		if isWrongType(values[rank].Err()) {
			return other()
		}
		if slices.IndexFunc(values, func(value *redis.StringCmd) bool { return value.Err() == nil }) != rank {
			return nil
		}
		fence, owner := values[0], values[1]
		record := &Record{Kind: Mutex, Name: name, Active: owner.Err() == nil, storedToken: fence.Val()}
		if record.Active {
			record.Owners = []string{owner.Val()}
		}
		return record
	}
}

func mutexKeys(name string) (keys []string) {
	for _, suffix := range mutexSuffixes {
		keys = append(keys, oldPrefix+name+suffix)
	}
	return keys
}

func (s redisStore) remove(ctx context.Context, records []*Record) (deleted int, _ error) {
	pipe := s.Client.Pipeline()
	answers := make([]*redis.Cmd, len(records))
	for i, r := range records {
		if r.Kind == Group {
			answers[i] = pipe.Eval(ctx, removeGroupScript, []string{oldPrefix + r.Name + membersSuffix})
		} else {
			answers[i] = pipe.Eval(ctx, removeMutexScript, mutexKeys(r.Name), r.storedToken)
		}
	}
	_, err := pipe.Exec(ctx)
	for _, answer := range answers {
		if done, _ := answer.Bool(); done {
			deleted++
		}
	}
	return deleted, err
}

func (redisStore) removeContainers(context.Context, bool) ([]string, error) { return nil, nil }

func (redisStore) caveats() []string { return nil }

// collisions has none to find, but must not pass a target that cannot be reached.
func (s redisStore) collisions(ctx context.Context) ([]Collision, error) {
	return nil, s.Client.Time(ctx).Err()
}

func (redisStore) prepare(context.Context, bool) (steps, rollback []string, err error) {
	return nil, nil, nil
}

func (s redisStore) raise(ctx context.Context, records []*Record) error {
	pipe := s.Client.Pipeline()
	for _, r := range records {
		pipe.Eval(ctx, raiseScript, []string{layout.RedisLeaseKey(names.Stored(r.Name))}, r.Token)
	}
	_, err := pipe.Exec(ctx)
	return err
}
