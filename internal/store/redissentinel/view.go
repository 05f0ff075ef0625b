package redissentinel

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// view is one Sentinel's answer.
type view struct {
	addr string
	err  error
	// id tells the Sentinel from others, since one may have several addresses.
	id string
	// primary is the run id of the server that it names, or empty if it has yet to learn that.
	primary string
	// primaryAddr is that server's address, and epoch the number of the failover that chose it.
	primaryAddr string
	epoch       int64
	peers       []peer
}

// peer is another Sentinel, as a view shows it.
type peer struct {
	id, addr string
	// silence is the time since it last told which primary it names. It is negative if unknown.
	silence time.Duration
}

func addrOf(instance map[string]string) string {
	return net.JoinHostPort(instance["ip"], instance["port"])
}

func ask(ctx context.Context, client *redis.Client, master string) view {
	// Ask for the peers first. Any failover that they had announced by then shows in the
	// answer about the primary.
	peers := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "sentinels", master)
	primary := redis.NewMapStringStringCmd(ctx, "sentinel", "master", master)
	named := redis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", master)
	id := redis.NewStringCmd(ctx, "sentinel", "myid")
	pipe := client.Pipeline()
	for _, cmd := range []redis.Cmder{peers, primary, named, id} {
		_ = pipe.Process(ctx, cmd)
	}
	_, err := pipe.Exec(ctx)
	if len(named.Val()) != 2 || peers.Err() != nil || primary.Err() != nil {
		return view{err: cmp.Or[error](err, redis.Nil)}
	}

	v := view{primary: primary.Val()["runid"], primaryAddr: net.JoinHostPort(named.Val()[0], named.Val()[1])}
	v.epoch, _ = strconv.ParseInt(primary.Val()["config-epoch"], 10, 64)
	var peerIDs []string
	for _, p := range peers.Val() {
		silence, err := strconv.ParseInt(p["last-hello-message"], 10, 64)
		if err != nil || strings.Contains(p["flags"], "disconnected") {
			silence = -1
		}
		v.peers, peerIDs = append(v.peers, peer{p["runid"], addrOf(p), time.Duration(silence) * time.Millisecond}), append(peerIDs, p["runid"])
	}
	// Before Redis 6.2 a Sentinel does not tell its id. But each lists all the others, and not itself.
	slices.Sort(peerIDs)
	v.id = cmp.Or(id.Val(), "all but "+strings.Join(peerIDs, " "))

	// The Sentinel that leads a failover names the promoted replica at once, but goes on
	// describing the old primary until the other replicas have followed.
	if v.primaryAddr != addrOf(primary.Val()) {
		replicas := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "replicas", master)
		v.primary, v.err = "", client.Process(ctx, replicas)
		for _, replica := range replicas.Val() {
			if addrOf(replica) == v.primaryAddr {
				v.primary = replica["runid"]
			}
		}
	}
	return v
}
