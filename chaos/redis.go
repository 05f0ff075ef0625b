package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func redisURL(addr string) string { return "redis://" + addr }

func startDurableRedis(ctx context.Context, _ func(history.Event)) (*store, error) {
	server, err := testserver.Start(ctx, testserver.DurableRedis())
	if err != nil {
		return nil, err
	}
	l := &lone{server}
	return l.store(redisURL, l.durableKill()), nil
}

// plainRedis has no append-only file, and a snapshot only when a fault has taken one.
type plainRedis struct{ lone }

func startRedis(ctx context.Context, _ func(history.Event)) (*store, error) {
	server, err := testserver.Start(ctx, testserver.Redis())
	if err != nil {
		return nil, err
	}
	r := &plainRedis{lone{server}}
	return r.store(redisURL,
		lossyFault("restart with nothing", awaitWrites, func(ctx context.Context, _ scene) error { return crash(ctx, atOnce, server) }),
		lossyFault("restart with an old snapshot", r.takeSnapshot, r.restartFromSnapshot),
		lossyFault("FLUSHALL", awaitWrites, func(ctx context.Context, _ scene) error { return tell(ctx, server, "FLUSHALL") }),
		lossyFault("eviction", awaitWrites, r.evict),
	), nil
}

func (r *plainRedis) takeSnapshot(ctx context.Context, s scene) error {
	if err := tell(ctx, r.server, "SAVE"); err != nil {
		return err
	}
	return fallBehind(ctx, s)
}

func (r *plainRedis) restartFromSnapshot(ctx context.Context, _ scene) error {
	return errors.Join(crash(ctx, atOnce, r.server), os.Remove(r.server.Path("dump.rdb")))
}

// evict makes the server a cache under the running workers, and fills it as another
// application would. New sessions are refused meanwhile.
func (r *plainRedis) evict(ctx context.Context, s scene) error {
	const room, valueBytes, valuesAtOnce = 1 << 20, 4 << 10, 50
	used, err := infoField(ctx, r.server, "used_memory")
	if err != nil {
		return err
	}
	bytes, _ := strconv.Atoi(used)
	if err := tell(ctx, r.server, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", bytes+room); err != nil {
		return err
	}
	held := make(chan struct{})
	go func() {
		defer close(held)
		s.hold()
	}()
	// Twice the room has to go through, however short the fault is.
	value, written := strings.Repeat("x", valueBytes), []any{"DEL"}
	for over := false; err == nil && (!over || len(written)*valueBytes < 2*room); {
		fill := []any{"MSET"}
		for range valuesAtOnce {
			key := fmt.Sprint("cache:", len(written))
			fill, written = append(fill, key, value), append(written, key)
		}
		err = tell(ctx, r.server, fill...)
		select {
		case <-held:
			over = true
		default:
			sleep(ctx, s.lease/100)
		}
	}
	return errors.Join(err, tell(ctx, r.server, "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 0), tell(ctx, r.server, written...))
}

func tell(ctx context.Context, server *testserver.Server, command ...any) error {
	_, err := testserver.RedisDo(ctx, server, command...)
	return err
}

// ask returns a reply as fmt prints it.
func ask(ctx context.Context, server *testserver.Server, command ...any) (string, error) {
	reply, err := testserver.RedisDo(ctx, server, command...)
	return fmt.Sprint(reply), err
}

func infoField(ctx context.Context, server *testserver.Server, name string) (string, error) {
	info, err := ask(ctx, server, "INFO")
	if match := regexp.MustCompile(`(?m)^` + name + `:(\S+)`).FindStringSubmatch(info); match != nil {
		return match[1], nil
	}
	return "", errors.Join(fmt.Errorf("INFO gave no %s", name), err)
}
