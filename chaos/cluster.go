package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// cluster is three shards, each a primary and a replica that swap roles in a failover.
type cluster struct {
	*testserver.RedisCluster
	// turn is the shard that the next fault hits.
	turn int
}

func startCluster(ctx context.Context, record func(history.Event)) (*store, error) {
	settings := append([]string{"cluster-node-timeout 1500", "cluster-replica-validity-factor 0"}, peerSettings...)
	servers, err := testserver.StartRedisCluster(ctx, testserver.RedisClusterConfig{Replicated: true, Settings: settings})
	if err != nil {
		return nil, err
	}
	c := &cluster{RedisCluster: servers}
	if err := reign(c.reign).await(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	stopWatching := reign(c.reign).watch(ctx, record)
	return &store{
		addrs:    addrsOf(slices.Concat(c.Primaries, c.Replicas)...),
		url:      func(addrs []string) string { return "redis+cluster://" + strings.Join(addrs, ",") },
		disguise: disguiseRedis,
		faults: []fault{
			storeFault("planned failover", c.onShard(func(ctx context.Context, _, replica *testserver.Server) error {
				return promoteInCluster(ctx, replica, "CLUSTER", "FAILOVER")
			})),
			lossyFault("primary restart with nothing", c.awaitShardWrites, c.onShard(func(ctx context.Context, primary, _ *testserver.Server) error {
				return crash(ctx, atOnce, primary)
			})),
			lossyFault("lagging replica elected", c.lag, c.replacePrimary()),
			lossyFault("lagging replica forced", c.lag, c.replacePrimary("CLUSTER", "FAILOVER", "FORCE")),
		},
		close: func() error {
			stopWatching()
			return c.Close()
		},
	}, nil
}

func (c *cluster) roles(ctx context.Context, shard int) (primary, replica *testserver.Server, _ error) {
	role, err := infoField(ctx, c.Primaries[shard], "role")
	if role == "master" {
		return c.Primaries[shard], c.Replicas[shard], err
	}
	return c.Replicas[shard], c.Primaries[shard], err
}

// onShard makes a fault that lasts until the servers agree again.
func (c *cluster) onShard(inject func(ctx context.Context, primary, replica *testserver.Server) error) step {
	return func(ctx context.Context, _ scene) error {
		primary, replica, err := c.roles(ctx, c.turn)
		if err == nil {
			err = inject(ctx, primary, replica)
		}
		if err != nil {
			return err
		}
		c.turn = (c.turn + 1) % len(c.Primaries)
		return reign(c.reign).await(ctx)
	}
}

// replacePrimary kills the primary, and brings it back once the replica has its place.
func (c *cluster) replacePrimary(command ...any) step {
	return c.onShard(func(ctx context.Context, primary, replica *testserver.Server) error {
		return errors.Join(primary.Kill(), promoteInCluster(ctx, replica, command...), primary.Restart(ctx))
	})
}

// promoteInCluster waits for the replica to become a primary, by a command or, if there
// is none, by an election. A failover can time out, so the command is repeated after a while.
func promoteInCluster(ctx context.Context, replica *testserver.Server, command ...any) error {
	promoted := func() bool {
		role, _ := infoField(ctx, replica, "role")
		return role == "master"
	}
	return persist(ctx, "see the replica promoted", func(ctx context.Context) (err error) {
		if len(command) > 0 {
			err = tell(ctx, replica, command...)
		}
		if !await(ctx, serverPatience/12, promoted) {
			return errors.Join(errors.New("it is still a replica"), err)
		}
		return nil
	})
}

func (c *cluster) lag(ctx context.Context, s scene) error {
	primary, _, err := c.roles(ctx, c.turn)
	if err != nil {
		return err
	}
	if err := stopReplication(ctx, primary); err != nil {
		return err
	}
	s.hold() // as in [fallBehind]
	return c.awaitShardWrites(ctx, s)
}

// awaitShardWrites is [awaitWrites] for the shard whose turn it is. A name is its keys' hash tag.
func (c *cluster) awaitShardWrites(ctx context.Context, s scene) error {
	const slots = 16384
	var names []string
	for _, name := range worker.RareLocks {
		reply, err := ask(ctx, c.Primaries[0], "CLUSTER", "KEYSLOT", name)
		if err != nil {
			return err
		}
		if slot, _ := strconv.Atoi(reply); slot*len(c.Primaries)/slots == c.turn {
			names = append(names, name)
		}
	}
	return s.awaitWritesTo(ctx, names)
}

var (
	nodeInDoubt = regexp.MustCompile(`fail|disconnected`)
	ownEpoch    = regexp.MustCompile(`cluster_my_epoch:\d+`)
)

func (c *cluster) reign(ctx context.Context) (reign string, _ error) {
	for shard := range c.Primaries {
		primary, replica, err := c.roles(ctx, shard)
		if err != nil {
			return "", err
		}
		runID, err := checkFollowing(ctx, primary, primary, replica)
		if err != nil {
			return "", err
		}
		for _, server := range []*testserver.Server{primary, replica} {
			nodes, nodesErr := ask(ctx, server, "CLUSTER", "NODES")
			info, infoErr := ask(ctx, server, "CLUSTER", "INFO")
			if nodeInDoubt.MatchString(nodes) || !strings.Contains(info, "cluster_state:ok") {
				return "", errors.Join(fmt.Errorf("%s sees the cluster as\n%s", server.Addr(), nodes), nodesErr, infoErr)
			}
			if server == primary {
				reign += runID + ownEpoch.FindString(info)
			}
		}
	}
	return reign, nil
}
