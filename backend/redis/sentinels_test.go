package redis_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// watchedBy gives the option for a fleet's Sentinels, of which it names only the first.
func watchedBy(t *testing.T, fleet *testserver.RedisSentinel, dialer func(ctx context.Context, network, addr string) (net.Conn, error)) redis.Option {
	sentinels := goredis.NewSentinels(&plain.FailoverOptions{
		MasterName: testserver.RedisMaster, SentinelAddrs: []string{fleet.Sentinels[0].Addr()}, Dialer: dialer,
	})
	t.Cleanup(func() { sentinels.Close() })
	return redis.WithSentinels(sentinels)
}

// replicate returns once the replicas have all earlier writes.
func replicate(t *testing.T, fleet *testserver.RedisSentinel) {
	open(t, onURL(t, testserver.RedisURL(fleet.Servers[0])+"?wait-replicas=2&wait-timeout="+patience.String()))
}

// disconnect ends the connections whose line of CLIENT LIST has one of the texts.
func disconnect(raw *plain.Client, texts ...string) {
	ctx := context.Background()
	for line := range strings.Lines(raw.ClientList(ctx).Val()) {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			raw.ClientKillByFilter(ctx, "ID", strings.TrimPrefix(strings.Fields(line)[0], "id="))
		}
	}
}

func TestSentinelsEndATermOnAnOldPrimaryBeforeASuccessorStarts(t *testing.T) {
	t.Parallel()
	fleet := startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3, ProxyFirstPrimary: true})
	oldPrimary, lease := fleet.Servers[0].Addr(), simba.WithLeaseDuration(time.Second)
	holder := stand(t, newClient(t, onGoRedis(t, oldPrimary, watchedBy(t, fleet, nil)), lease), "job")
	old := next(t, "the first term", holder)

	// These sessions outlast the failover. Only the Sentinels can stop them.
	cutOff := onRueidis(t, oldPrimary, watchedBy(t, fleet, nil))
	writer, contenders := open(t, cutOff), []testSession{open(t, cutOff), open(t, cutOff)}
	written := writer.take("state")[0]
	replicate(t, fleet)

	fleet.Link.Refuse()
	fleet.Link.Reset()
	check(t, fleet.AllowFailover(t.Context()))
	term := next(t, "a successor", stand(t, newClient(t, onURL(t, fleet.URL()), lease), "job"))
	for len(holder) > 0 {
		old = <-holder // On a slow machine it had several terms before the failover.
	}
	if old.Valid() {
		t.Error("the successor started beside the old holder")
	}
	wantRise(t, old.Token(), term.Token())

	const refusal = "Sentinels name"
	ctx, raw := t.Context(), plainClient(t, oldPrimary)
	_, err := writer.KeepAlive(ctx, backend.KeepAliveRequest{})
	wantError(t, err, refusal)
	wantError(t, writer.write(written, 1, "value"), refusal)
	_, err = cutOff.OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Second})
	wantError(t, err, refusal)

	check(t, raw.HSet(ctx, leaseKey("state"), "expires", 1).Err())
	for range 2 {
		wantError(t, contenders[0].tryAcquire("state"), refusal)
	}
	wantError(t, contenders[0].Close(ctx), refusal)
	same(t, "the outcome after a takeover that did not count", contenders[1].acquire("state")[0].Outcome, backend.Held)
}

func TestAClientThatMissedTheFailoverMovesOn(t *testing.T) {
	t.Parallel()
	fleet := startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3, ProxyFirstPrimary: true})
	ctx, toSentinel := t.Context(), startProxy(t, fleet.Sentinels[0])
	s := open(t, onURL(t, "redis+sentinel://"+toSentinel.Addr()+"/"+testserver.RedisMaster))
	leases := s.take("job")
	s.keepAlive("job")
	replicate(t, fleet)

	// The client keeps its connections to the old primary, and hears no more from its Sentinel.
	toSentinel.Drop(faultproxy.ToClient)
	fleet.Link.Refuse()
	disconnect(plainClient(t, fleet.Servers[0].Addr()), "name=sentinel-", "flags=S")
	check(t, fleet.AllowFailover(t.Context()))
	awaitNewPrimary(t, fleet)
	await(t, "a keep-alive on the new primary", func() bool {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		kept, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Names: []string{"job"}})
		if err == nil {
			same(t, "leases", kept.Leases, leases)
		}
		return kept.Recovery.Cause == backend.CauseServerChanged
	})
}

func TestSentinelsOutOfReachCountByWhatTheOthersHearOfThem(t *testing.T) {
	t.Parallel()
	fleet := startSentinel(t, testserver.RedisSentinelConfig{Sentinels: 3})
	onlyTheFirst := func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr != fleet.Sentinels[0].Addr() {
			return nil, errors.New("no route")
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	direct := open(t, onURL(t, fleet.URL()))
	indirect := open(t, onGoRedis(t, fleet.Servers[0].Addr(), watchedBy(t, fleet, onlyTheFirst)))
	const full = time.Minute - time.Millisecond
	await(t, "a majority to answer for itself", func() bool { return direct.keepAlive().Remaining == full })
	if cut := indirect.keepAlive().Remaining; cut >= full || cut < full-3*time.Second {
		t.Errorf("hearsay promises %v, and an answer %v", cut, full)
	}

	check(t, fleet.Sentinels[1].Kill())
	direct.keepAlive()
	indirect.keepAlive()
	check(t, fleet.Sentinels[2].Kill())
	for _, s := range []testSession{direct, indirect} {
		var err error
		await(t, "a keep-alive to fail", func() bool {
			_, err = s.KeepAlive(t.Context(), backend.KeepAliveRequest{})
			return err != nil
		})
		wantError(t, err, "1 of the 3 Sentinels")
	}
	direct.release(direct.take("job")...) // A lock cycle does not ask them.
}

func TestAnAccountWithoutInfoWorksBehindSentinelAndIsWarned(t *testing.T) {
	t.Parallel()
	fleet := startSentinel(t, testserver.RedisSentinelConfig{Settings: []string{"user blind on >secret " + documentedRules(t) + " -info"}})
	req, log := loggedRequest()
	s := openExactly(t, onURL(t, strings.Replace(fleet.URL(), "//", "//blind:secret@", 1)), req)
	s.keepAlive(s.take("job")[0].Name)
	if line := next(t, "a warning", log); !strings.Contains(line, "+info") {
		t.Error(line)
	}
}
