package redis_test

import (
	"strings"
	"testing"

	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
)

func TestAReleaseFindsATakeover(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		s, successor, name := open(t, store), open(t, store), newName()
		leases := s.take(name)
		check(t, raw.HSet(t.Context(), leaseKey(name), "expires", 1).Err())
		won := successor.take(name)
		successor.release(won...)
		s.keepAlive(name)
		same(t, "the release", s.release(leases...), backend.ReleaseResult{Lost: []string{name}, LastTokens: backend.LastTokens{name: won[0].Token}})
	})
}

func TestOnOneServerAReleaseFindsWhatLeftNoTraceInTheRecord(t *testing.T) {
	addr := single.Get(t).Addr()
	ctx, raw, s, names := t.Context(), plainClient(t, addr), open(t, onGoRedis(t, addr)), newNames(2)
	leases := s.take(names...)
	check(t, raw.HSet(ctx, leaseKey(names[0]), "session", "", "expires", 0).Err()) // as the first version breaks a lease
	check(t, raw.Del(ctx, leaseKey(names[1])).Err())
	same(t, "the release", s.release(leases...), backend.ReleaseResult{Lost: names, LastTokens: backend.LastTokens{names[0]: leases[0].Token, names[1]: 0}})
}

func TestALateReleaseDoesNotTakeTheLossOfTheNextTerm(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, _ *plain.Client) {
		s, name := open(t, store), newName()
		first := s.take(name)
		s.release(first...)
		second := s.take(name)
		_, err := store.(backend.Breaker).Break(t.Context(), backend.BreakRequest{Lease: second[0]})
		check(t, err)
		same(t, "lost by the first term", s.release(first...).Lost, nil)
		same(t, "lost by the second", s.release(second...).Lost, []string{name})
	})
}

func TestAPlaceholderNamesItsHolderAndEndsWithItsClose(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, s, name := t.Context(), open(t, store), newName()
		lease := s.take(name)[0]
		before := raw.HGetAll(ctx, leaseKey(name)).Val()
		res, err := store.(backend.Breaker).Break(ctx, backend.BreakRequest{Lease: lease, Reserve: true})
		check(t, err)
		same(t, "the record", raw.HGetAll(ctx, leaseKey(name)).Val(), map[string]string{
			"session": "reserved:" + s.ID(), "token": before["token"], "expires": before["expires"], "lost": before["token"],
		})
		listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: name})
		check(t, err)
		if shown := listed.Holders[name].Session; shown != res.ReservedBy || !strings.HasSuffix(shown, s.ID()) {
			t.Errorf("List shows the holder %q", shown)
		}
		check(t, s.Close(ctx))
		same(t, "held after Close", len(holders(t, store, name).Holders), 0)
	})
}
