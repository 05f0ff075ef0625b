package testserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// RedisMaster is the name by which the Sentinels know the primary.
const RedisMaster = "simba"

const downAfterMillis = "1000"

// RedisSentinelConfig shapes a [RedisSentinel].
type RedisSentinelConfig struct {
	// Sentinels is their number. The default is one, whose vote is never split.
	Sentinels int
	// Settings are lines of redis.conf for the data servers.
	Settings []string
	// ProxyFirstPrimary sets [RedisSentinel.Link].
	ProxyFirstPrimary bool
	// Steady keeps a busy machine from causing a failover, until [RedisSentinel.AllowFailover].
	Steady bool
	// TLS, if set, secures the ports that the Sentinels tell of.
	TLS *Authority
}

// RedisSentinel is a primary and two replicas under Sentinel, which fails over
// after about a second of silence.
type RedisSentinel struct {
	redisFleet
	// Servers begins with the first primary.
	Servers   []*Server
	Sentinels []*Server
	// Link, if asked for, carries all that reaches Servers[0] but for clients
	// that dial its own address.
	Link *faultproxy.Proxy
}

// StartRedisSentinel returns once a failover is possible.
func StartRedisSentinel(ctx context.Context, cfg RedisSentinelConfig) (*RedisSentinel, error) {
	r := &RedisSentinel{}
	err := r.startServers(ctx, cfg)
	if err == nil {
		err = r.startSentinels(ctx, cfg)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *RedisSentinel) startServers(ctx context.Context, cfg RedisSentinelConfig) (err error) {
	if r.Servers, err = r.start(ctx, 1, cfg.TLS.secureRedis(Redis(cfg.Settings...))); err != nil {
		return err
	}
	primary := r.Servers[0]
	if cfg.ProxyFirstPrimary {
		if r.Link, err = faultproxy.Start(primary.Addr()); err != nil {
			return err
		}
		if _, err := RedisDo(ctx, primary, "CONFIG", "SET", "replica-announce-port", r.knownPort(primary)); err != nil {
			return err
		}
	}
	replicas, err := r.start(ctx, 2, cfg.TLS.secureRedis(Redis(append(slices.Clone(cfg.Settings), "replicaof "+Host+" "+r.knownPort(primary))...)))
	if err != nil {
		return err
	}
	r.Servers = append(r.Servers, replicas...)
	return awaitRedis(ctx, primary, "state=online", 2, "INFO", "replication")
}

// knownPort is the port by which the others reach a server.
func (r *RedisSentinel) knownPort(s *Server) string {
	addr := RedisAddr(s)
	if r.Link != nil && s == r.Servers[0] {
		addr = r.Link.Addr()
	}
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func (r *RedisSentinel) startSentinels(ctx context.Context, cfg RedisSentinelConfig) (err error) {
	n, downAfter := cmp.Or(cfg.Sentinels, 1), downAfterMillis
	if cfg.Steady {
		downAfter = "600000"
	}
	spec := redisSpec("sentinel", Program{Name: "redis-sentinel"}, nil)
	spec.Prepare = func(_ context.Context, s *Server) error {
		return writeRedisConfig(s, []string{
			fmt.Sprintf("sentinel monitor %s %s %s %d", RedisMaster, Host, r.knownPort(r.Servers[0]), n/2+1),
			"sentinel down-after-milliseconds " + RedisMaster + " " + downAfter,
			"sentinel failover-timeout " + RedisMaster + " 5000",
			"sentinel parallel-syncs " + RedisMaster + " 2",
		})
	}
	// At its usual pace, Sentinel takes over ten seconds to demote a returning primary.
	spec.Ready = func(ctx context.Context, s *Server) error {
		_, err := RedisDo(ctx, s, "SENTINEL", "DEBUG", "info-period", 200, "publish-period", 200, "tilt-period", 1000)
		if err != nil && strings.Contains(err.Error(), "Unknown subcommand") {
			return nil // Redis 6.2 keeps its pace.
		}
		return err
	}
	if r.Sentinels, err = r.start(ctx, n, cfg.TLS.secureRedis(spec)); err != nil {
		return err
	}
	for _, s := range r.Sentinels {
		if err := awaitRedis(ctx, s, "master-link-status ok", 2, "SENTINEL", "REPLICAS", RedisMaster); err != nil {
			return err
		}
		// A peer that is known but not yet connected has a second flag.
		if err := awaitRedis(ctx, s, "flags sentinel ", n-1, "SENTINEL", "SENTINELS", RedisMaster); err != nil {
			return err
		}
	}
	return nil
}

// AllowFailover ends [RedisSentinelConfig.Steady].
func (r *RedisSentinel) AllowFailover(ctx context.Context) error {
	for _, s := range r.Sentinels {
		if _, err := RedisDo(ctx, s, "SENTINEL", "SET", RedisMaster, "down-after-milliseconds", downAfterMillis); err != nil {
			return err
		}
	}
	return nil
}

// URL is the store URL.
func (r *RedisSentinel) URL() string {
	return "redis+sentinel://" + redisHosts(r.Sentinels) + "/" + RedisMaster
}

// Primary returns the server that the first Sentinel names.
func (r *RedisSentinel) Primary(ctx context.Context) (*Server, error) {
	reply, err := RedisDo(ctx, r.Sentinels[0], "SENTINEL", "GET-MASTER-ADDR-BY-NAME", RedisMaster)
	if err != nil {
		return nil, err
	}
	for _, s := range r.Servers {
		if strings.HasSuffix(fmt.Sprint(reply), " "+r.knownPort(s)+"]") {
			return s, nil
		}
	}
	return nil, fmt.Errorf("the Sentinel names the unknown primary %v", reply)
}

// Close closes every server, and the link.
func (r *RedisSentinel) Close() error {
	err := r.redisFleet.Close()
	if r.Link != nil {
		err = errors.Join(err, r.Link.Close())
	}
	return err
}
