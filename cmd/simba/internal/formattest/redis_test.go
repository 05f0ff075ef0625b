package formattest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	_ "github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/internal/store/layout"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func redisStarter(spec func(...string) testserver.Spec) func(*testing.T, []byte) running {
	return func(t *testing.T, frozen []byte) running {
		server := testserver.StartForTest(t, spec())
		replay(t, redis.NewClient(&redis.Options{Addr: server.Addr()}), frozen)
		return running{url: withoutWait(t, testserver.RedisURL(server)), servers: []*testserver.Server{server}}
	}
}

func startRedisCluster(t *testing.T, frozen []byte) running {
	cluster, err := testserver.StartRedisCluster(t.Context(), testserver.RedisClusterConfig{})
	testserver.Check(t, err)
	t.Cleanup(func() { cluster.Close() })
	replay(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Primaries[0].Addr()}}), frozen)
	return running{url: withoutWait(t, cluster.URL()), servers: cluster.Primaries}
}

// replay sends each line as a command. Its words are quoted as in Go, with tabs between.
func replay(t *testing.T, client redis.UniversalClient, frozen []byte) {
	defer client.Close()
	for line := range strings.Lines(string(frozen)) {
		var command []any
		for quoted := range strings.SplitSeq(strings.TrimSpace(line), "\t") {
			word, err := strconv.Unquote(quoted)
			must(t, err)
			command = append(command, word)
		}
		must(t, client.Do(t.Context(), command...).Err())
	}
}

func freezeRedis(t *testing.T, store running, survivor string) (frozen []byte) {
	for _, server := range store.servers {
		client := redis.NewClient(&redis.Options{Addr: server.Addr()})
		t.Cleanup(func() { client.Close() })
		keys := result(t, client.Keys(t.Context(), "*"))
		slices.Sort(keys)
		for _, key := range keys {
			for _, command := range commandsFor(t, client, key, survivor) {
				for i, word := range command {
					command[i] = strconv.QuoteToASCII(word)
				}
				frozen = fmt.Appendln(frozen, strings.Join(command, "\t"))
			}
		}
	}
	return frozen
}

var millisecondTime = regexp.MustCompile(`\b\d{13}\b`)

func commandsFor(t *testing.T, client *redis.Client, key, survivor string) (commands [][]string) {
	expiry := func(isSurvivors bool) string {
		if isSurvivors {
			return strconv.FormatInt(farAhead, 10)
		}
		return strconv.FormatInt(longAgo, 10)
	}
	ctx := t.Context()
	switch kind := result(t, client.Type(ctx, key)); kind {
	case "hash":
		fields := result(t, client.HGetAll(ctx, key))
		if holder := fields["session"]; holder != "" {
			fields["expires"] = expiry(holder == survivor || holder == "shared")
		}
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			if strings.HasPrefix(field, "queue:") { // Only the survivor has tickets.
				fields[field] = millisecondTime.ReplaceAllStringFunc(fields[field], func(at string) string {
					if at > strconv.FormatInt(time.Now().UnixMilli(), 10) {
						return expiry(true)
					}
					return at
				})
			}
			commands = append(commands, []string{"HSET", key, field, fields[field]})
		}
	case "zset":
		for _, entry := range result(t, client.ZRangeWithScores(ctx, key, 0, -1)) {
			score := fmt.Sprintf("%.0f", entry.Score)
			if strings.HasPrefix(key, layout.RedisGroup) {
				score = expiry(entry.Member == survivor)
			}
			commands = append(commands, []string{"ZADD", key, score, entry.Member.(string)})
		}
	case "set":
		for _, member := range result(t, client.SMembers(ctx, key)) {
			commands = append(commands, []string{"SADD", key, member})
		}
	default:
		t.Fatalf("%s is a %s", key, kind)
	}
	if result(t, client.PTTL(ctx, key)) > 0 {
		commands = append(commands, []string{"PEXPIREAT", key, expiry(strings.Contains(key, survivor))})
	}
	return commands
}

func result[T any](t *testing.T, reply interface{ Result() (T, error) }) T {
	t.Helper()
	value, err := reply.Result()
	must(t, err)
	return value
}
