package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/store/layout"
)

const losesWrites = " can lose checkpoints and run records, and makes the store wait for a lease"

type redisServer struct {
	*storeconn.Redis
	stepTimeout time.Duration
}

// primary is a server and one section of its INFO.
type primary struct {
	*redis.Client
	info map[string]string
}

func (s redisServer) checks() []Probe {
	return []Probe{
		{"eviction", s.onEach("Memory", s.eviction)},
		{"persistence", s.onEach("Persistence", persistence)},
		{"replicas", s.onEach("Replication", s.replicas)},
	}
}

// onEach reports the worst of the primaries.
func (s redisServer) onEach(section string, check func(context.Context, primary) Finding) func(context.Context) Finding {
	return func(ctx context.Context) Finding {
		servers, err := s.Primaries(ctx)
		if err != nil {
			return unknown(err, "Check the URL, and that every primary runs.")
		}
		var findings []Finding
		for _, server := range servers {
			var found Finding
			if info, err := server.InfoMap(ctx, section).Result(); err != nil {
				found = unknown(err, "Run this check with an account that has +info.")
			} else {
				found = check(ctx, primary{server, info[section]})
			}
			if len(servers) > 1 && found.Status != OK {
				found.Detail = server.Options().Addr + ": " + found.Detail
			}
			findings = append(findings, found)
		}
		if len(findings) == 0 {
			return Finding{Fail, "no server has any slot", "Set the Cluster up."}
		}
		return worst(findings...)
	}
}

func untold(field string) Finding {
	return Finding{Unknown, "the server does not tell its " + field, "Ask whoever runs it."}
}

func (s redisServer) eviction(_ context.Context, p primary) Finding {
	const fix = "Set maxmemory-policy noeviction."
	const dropsLeases = " Redis can drop leases, so two nodes may hold one name"
	switch policy := p.info["maxmemory_policy"]; {
	case policy == "":
		return untold("maxmemory-policy")
	case policy == "noeviction":
		return fine("maxmemory-policy is noeviction")
	case p.info["maxmemory"] == "0":
		return Finding{Warn, "maxmemory-policy is " + policy + ", which evicts keys as soon as a maxmemory is set and reached", fix}
	case strings.HasPrefix(policy, "volatile-"):
		return Finding{Fail, "under " + policy + " Redis can drop sessions, which ends their terms and makes the store wait for a lease", fix}
	case s.AllowEviction:
		return Finding{Warn, "under " + policy + dropsLeases + "; allow-eviction accepts that", fix}
	default:
		return Finding{Fail, "under " + policy + dropsLeases + "; nodes refuse this server", fix + " Or accept the risk with allow-eviction=true."}
	}
}

func persistence(ctx context.Context, p primary) Finding {
	const fix = "Set appendonly yes and appendfsync always."
	switch p.info["aof_enabled"] {
	case "":
		return untold("appendonly")
	case "0":
		return Finding{Warn, "appendonly is off, so a restart" + losesWrites, fix}
	}
	settings, err := p.ConfigGet(ctx, "*appendfsync*").Result()
	switch mode := settings["appendfsync"]; {
	case err != nil:
		return unknown(fmt.Errorf("appendonly is on, but appendfsync cannot be read: %w", err), "Give this account +config|get. Nodes that lack it wait for a lease after each restart.")
	case mode == "":
		return untold("appendfsync")
	case mode != "always":
		return Finding{Warn, "appendfsync is " + mode + ", so a crash" + losesWrites, fix}
	case settings["no-appendfsync-on-rewrite"] == "yes":
		return Finding{Warn, "no-appendfsync-on-rewrite is on, so a crash" + losesWrites, "Set no-appendfsync-on-rewrite no."}
	}
	return fine("every write is on disk before it is answered")
}

func (s redisServer) replicas(_ context.Context, p primary) Finding {
	online := 0
	for field, value := range p.info {
		if strings.HasPrefix(field, "slave") && strings.Contains(value, "state=online") {
			online++
		}
	}
	found := fine("replicas online: %d; wait-replicas is %d", online, s.WaitReplicas)
	switch role := p.info["role"]; {
	case role == "":
		return untold("role")
	case role != "master":
		return Finding{Fail, "the server is a replica", toPrimary + "With redis+sentinel://, Simba finds it."}
	case online < s.WaitReplicas:
		return Finding{Fail, found.Detail + ", so nobody can lead", "Bring the replicas back, or lower wait-replicas."}
	case online > s.WaitReplicas:
		return Finding{Warn, found.Detail + ", so a failover can lose the latest checkpoints and run records",
			fmt.Sprintf("Set wait-replicas=%d. Nobody then leads while a replica is down.", online)}
	}
	return found
}

func (redisServer) hints() (name, fix string) {
	return "pubsub", "Give this account &simba:* +publish +subscribe +unsubscribe."
}

func (redisServer) grants() string {
	return "Give this account ~simba:* and the commands that docs/redis.md lists."
}

func (redisServer) isRefusal(err error) bool {
	refusal, ok := errors.AsType[redis.Error](err)
	return ok && (strings.Contains(refusal.Error(), "NOPERM") || strings.Contains(refusal.Error(), "can't run this command"))
}

func (s redisServer) records(ctx context.Context) Finding {
	var (
		n   int64
		err error
	)
	next := s.Scan(layout.RedisLease)
	for more := true; more && err == nil; {
		var keys []string
		ctx, cancel := context.WithTimeout(ctx, s.stepTimeout)
		keys, more, err = next(ctx)
		cancel()
		n += int64(len(keys))
	}
	return judgeRecords(s, leaseRecords, n, err)
}

func (redisServer) mendStamp(name string, token int64) string {
	return fmt.Sprintf("While nobody holds %q, run HSET %q token %d.", name, layout.RedisLeaseKey(name), token)
}

func (s redisServer) forget(ctx context.Context, name string) error {
	return s.Client.Del(ctx, layout.RedisLeaseKey(name)).Err()
}
