package redis_test

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	plain "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend"
)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestOurKeysFollowTheFormat(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, name := t.Context(), newName()
		before := raw.Time(ctx).Val().UnixMilli()
		s := openWith(t, store, backend.OpenRequest{LeaseDuration: time.Minute, Metadata: map[string]string{"host": "a b&c"}})
		lease := s.take(name)[0]
		check(t, s.Join(ctx, backend.MembershipRequest{Groups: []string{name}}))
		check(t, s.write(lease, 7, "a:b"))
		after := raw.Time(ctx).Val().UnixMilli()
		within := func(what string, got, offset int64) {
			t.Helper()
			if got < before+offset || got > after+offset {
				t.Errorf("%s is %d, want %d to %d", what, got, before+offset, after+offset)
			}
		}

		key, sessionKey, groupKey := leaseKey(name), "simba:session:{"+s.ID()+"}", "simba:group:{"+name+"}"
		record := raw.HGetAll(ctx, key).Val()
		expires, _ := strconv.ParseInt(record["expires"], 10, 64)
		within("the lease's expiry", expires, 60_000)
		delete(record, "expires")
		within("the token, in milliseconds", lease.Token/1000, 0)
		token := strconv.FormatInt(lease.Token, 10)
		same(t, "lease", record, map[string]string{"session": s.ID(), "token": token, "state:slot": token + ":7:a:b"})
		same(t, "the lease's TTL", raw.PTTL(ctx, key).Val(), -1)
		same(t, "session", raw.HGetAll(ctx, sessionKey).Val(), map[string]string{"lease": "60000", "meta:host": "a b&c"})
		within("the attempt", int64(raw.ZScore(ctx, sessionKey+":leases", key).Val()), 0)
		same(t, "groups", raw.SMembers(ctx, sessionKey+":groups").Val(), []string{groupKey})
		within("the member's expiry", int64(raw.ZScore(ctx, groupKey, s.ID()).Val()), 60_000)
		sessionKeys := []string{sessionKey, sessionKey + ":leases", sessionKey + ":groups"}
		for _, key := range sessionKeys {
			if ttl := raw.PTTL(ctx, key).Val(); ttl <= 0 || ttl > time.Minute {
				t.Errorf("%s has the TTL %v", key, ttl)
			}
		}

		listener := raw.Subscribe(ctx, key)
		defer listener.Close()
		_, err := listener.Receive(ctx)
		check(t, err)
		s.release(lease)
		message, err := listener.ReceiveMessage(ctx)
		check(t, err)
		same(t, "message", message.Payload, "released")
		same(t, "freed lease", raw.HGetAll(ctx, key).Val(), map[string]string{"session": "", "token": token, "expires": "0", "state:slot": token + ":7:a:b"})
		same(t, "index entries", raw.ZCount(ctx, sessionKey+":leases", "-inf", "(inf").Val(), 0)

		s.take(name)
		check(t, s.Close(ctx))
		same(t, "keys left by Close", raw.Exists(ctx, append(sessionKeys, groupKey)...).Val(), 0)
	})
}

func TestKeysOfOthersAreRespected(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, name, other := t.Context(), newName(), backend.NewSessionID()
		now := raw.Time(ctx).Val().UnixMilli()
		check(t, raw.HSet(ctx, leaseKey(name), "session", other, "token", 41, "expires", now+60_000).Err())
		check(t, raw.ZAdd(ctx, "simba:group:{"+name+"}", plain.Z{Member: other, Score: float64(now + 60_000)}, plain.Z{Member: "gone", Score: float64(now)}).Err())

		s := open(t, store)
		if got := s.acquire(name)[0]; got.Outcome != backend.Held || got.Holder.Session != other || got.Holder.Token != 41 {
			t.Fatalf("got %+v, want it held although the holder has no session key", got)
		}
		check(t, raw.HSet(ctx, "simba:session:{"+other+"}", "lease", 60_000, "meta:host", "jvm").Err())
		check(t, raw.PExpire(ctx, "simba:session:{"+other+"}", time.Minute).Err())
		same(t, "metadata", holders(t, store, name).Holders[name].Metadata, map[string]string{"host": "jvm"})
		listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: name})
		check(t, err)
		if members := listed.Members[name]; listed.Holders[name].Token != 41 || len(members) != 1 || members[0].Session != other || listed.Sessions[other].Remaining <= 0 {
			t.Errorf("listed %+v", listed)
		}

		check(t, raw.HSet(ctx, leaseKey(name), "expires", now).Err())
		wantRise(t, now*1000-1, s.take(name)[0].Token)
		same(t, "the token that the takeover noted", raw.HGet(ctx, leaseKey(name), "lost").Val(), "41")
	})
}

func TestTokensAreExactOverAllOfInt64(t *testing.T) {
	addr := single.Get(t).Addr()
	store, raw := onGoRedis(t, addr), plainClient(t, addr)
	s := open(t, store)
	for _, last := range []int64{0, 1e9 - 1, 1<<31 - 1, 1e14 - 1, 1e15 - 1, 1e15, 9e15, 1<<53 - 1, 1 << 53, 1<<53 + 1, 1e18 - 1, math.MaxInt64 - 1} {
		name := newName()
		check(t, raw.HSet(t.Context(), leaseKey(name), "token", last, "session", "").Err())
		before := raw.Time(t.Context()).Val().UnixMicro()
		lease := s.take(name)[0]
		if after := raw.Time(t.Context()).Val().UnixMicro(); lease.Token < max(last+1, before) || lease.Token > max(last+1, after) {
			t.Errorf("the token %d follows %d, between the times %d and %d", lease.Token, last, before, after)
		}
		s.release(backend.Lease{Name: name, Token: last})
		same(t, "held token", holders(t, store, name).Holders[name].Token, lease.Token)
		same(t, "kept leases", s.keepAlive(name).Leases, []backend.Lease{lease})

		check(t, s.write(lease, last+1, "new"))
		if err := s.write(lease, last, "old"); !errors.Is(err, backend.ErrStaleWrite) {
			t.Errorf("sequence number %d after %d: %v", last, last+1, err)
		}
		read, err := s.read(name)
		check(t, err)
		same(t, "stamp", read.State.Stamp, backend.Stamp{Token: lease.Token, Seq: last + 1})

		s.release(lease)
		if lease.Token == math.MaxInt64 {
			wantError(t, s.acquire(name)[0].Err, "used up")
		}
	}
}

func TestADamagedRecordFailsOnlyItsName(t *testing.T) {
	damages := [][]any{
		{"SET", "text"},
		{"RPUSH", "item"},
		{"HSET", "colour", "blue"},
		{"HSET", "session", "x", "expires", "1"},
		{"HSET", "session", "x", "token", "1"},
		{"HSET", "session", "x", "token", "1", "expires", "nan"},
		{"HSET", "session", "x", "token", "0", "expires", "99999999999999"},
	}
	for _, token := range []string{"", "abc", "-1", "1.5", "1e3", "0x10", " 1", "007", "9223372036854775808", "99999999999999999999"} {
		damages = append(damages, []any{"HSET", "session", "", "token", token, "expires", "0"})
	}
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, s := t.Context(), open(t, store)
		for _, damage := range damages {
			names := newNames(3)
			bad := names[1]
			check(t, raw.Do(ctx, append([]any{damage[0], leaseKey(bad)}, damage[1:]...)...).Err())
			dump := raw.Dump(ctx, leaseKey(bad)).Val()
			what := fmt.Sprint(damage)

			got := s.acquire(names...)
			same(t, what, []backend.Outcome{got[0].Outcome, got[1].Outcome, got[2].Outcome}, []backend.Outcome{backend.Granted, backend.Failed, backend.Granted})
			wantRefusal(t, got[1].Err, bad)
			read := holders(t, store, names...)
			wantRefusal(t, read.Damaged[bad], bad)
			listed, err := store.(backend.Lister).List(ctx, backend.ListRequest{Prefix: bad[:len(bad)-1], Slot: "slot"})
			check(t, err)
			wantRefusal(t, listed.Damaged[bad], bad)
			same(t, what, []int{len(read.Holders), len(listed.Holders), len(s.keepAlive(names...).Leases)}, []int{2, 2, 2})

			_, err = store.(backend.Breaker).Break(ctx, backend.BreakRequest{Lease: backend.Lease{Name: bad, Token: 1}})
			wantError(t, err, bad)
			wantError(t, s.write(backend.Lease{Name: bad, Token: 1}, 1, ""), bad)
			s.release(backend.Lease{Name: names[0], Token: got[0].Token}, backend.Lease{Name: bad, Token: 1}, backend.Lease{Name: names[2], Token: got[2].Token})
			same(t, what, raw.Dump(ctx, leaseKey(bad)).Val(), dump)
		}
	})
}

func TestADamagedGroupOrStateSpoilsNothingElse(t *testing.T) {
	eachRouting(t, func(t *testing.T, store backend.Backend, raw *plain.Client) {
		ctx, s, names := t.Context(), open(t, store), newNames(2)
		bad, good := names[0], names[1]
		check(t, raw.Set(ctx, "simba:group:{"+bad+"}", "text", 0).Err())
		wantError(t, s.Join(ctx, backend.MembershipRequest{Groups: names}), bad)
		kept, err := s.KeepAlive(ctx, backend.KeepAliveRequest{Groups: names})
		check(t, err)
		same(t, "groups", kept.Groups, []string{good})
		read, err := store.Members(ctx, backend.MembersRequest{Groups: names})
		check(t, err)
		same(t, "members", []int{len(read.Members), len(read.Members[good])}, []int{1, 1})
		check(t, s.Leave(ctx, backend.MembershipRequest{Groups: names}))

		lease := s.take(good)[0]
		check(t, raw.HSet(ctx, leaseKey(good), "state:slot", "rubbish").Err())
		_, err = s.read(good)
		wantError(t, err, "no stamp")
		wantError(t, s.write(lease, 1, ""), "no stamp")
		same(t, "leases", s.keepAlive(good).Leases, []backend.Lease{lease})
	})
}
