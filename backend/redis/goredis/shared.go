package goredis

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend/redis"
)

const (
	// spareLife is how long calls go to a spare client. It is short because a spare hears
	// of no failover, and because a backend over the user's client is never closed.
	spareLife = 2 * time.Second
	// failoverAddr is the address in the options of a failover client.
	failoverAddr = "FailoverClient"
)

// shared is the adapter for a client that the application uses too, and whose pool it may
// exhaust. A call that gets no connection soon goes to a spare client instead.
type shared struct {
	configurable
	client driver.UniversalClient
	// node is set for one server of a Cluster. The application's hooks are not on its client,
	// which may be closed under it, as when it came from a spare.
	node bool
	dial dialer

	patience  patience
	addDetour sync.Once
	mu        sync.Mutex
	spare     *spare
}

type spare struct {
	client driver.UniversalClient
	calls  sync.WaitGroup
}

func share(client driver.UniversalClient) redis.Scripting {
	if v := reflect.ValueOf(client); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	switch client.(type) {
	case singleClient, clusterClient:
		return &shared{configurable: adapt(client), client: client}
	}
	return adapt(client) // It does not tell how to connect.
}

// UseSentinels lets a spare find the primary without the failover client's dialer, which
// waits for a silent Sentinel, and may never try another.
func (s *shared) UseSentinels(sentinels redis.Sentinels) {
	ours, isOurs := sentinels.(*Sentinels)
	if single, isSingle := s.client.(singleClient); isOurs && isSingle && single.Options().Addr == failoverAddr {
		s.dial = ours.quorum.Dial
	}
}

// starved says that a call found no connection.
func (s *shared) starved(err error) bool {
	return err != nil && (errors.Is(err, context.Canceled) || errors.Is(err, driver.ErrPoolTimeout) || errors.Is(err, driver.ErrPoolExhausted) ||
		driver.IsMaxClientsError(err) || s.node && errors.Is(err, driver.ErrClosed))
}

// attempt sends what is left of a call, and says whether some of it found no connection.
type attempt func(ctx context.Context, via configurable) (starved bool)

func (s *shared) do(ctx context.Context, try attempt) {
	spare := s.borrow(false)
	if spare == nil {
		if starved := try(s.patience.limit(ctx), s.configurable); !starved || ctx.Err() != nil {
			return
		}
		spare = s.borrow(true)
	}
	defer spare.calls.Done()
	if try(ctx, s.through(spare.client)) && ctx.Err() == nil {
		try(ctx, s.configurable) // The server takes no more connections, so wait for the pool after all.
	}
}

// borrow returns the spare, or nil if there is none and it is not to make one.
func (s *shared) borrow(create bool) *spare {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spare == nil && create {
		s.spare = &spare{client: newSpare(s.client, s.dial)}
		time.AfterFunc(spareLife, s.retire)
	}
	if s.spare != nil {
		s.spare.calls.Add(1)
	}
	return s.spare
}

func (s *shared) retire() {
	s.mu.Lock()
	old := s.spare
	s.spare = nil
	s.mu.Unlock()
	old.calls.Wait()
	_ = old.client.Close()
}

func (s *shared) through(spare driver.UniversalClient) configurable {
	if s.node {
		return adapt(spare)
	}
	s.addDetour.Do(func() { s.client.AddHook(detour{s}) })
	return detoured{adapt(spare), s, spare}
}

func (s *shared) Run(ctx context.Context, batch redis.Batch) (replies []redis.Reply) {
	// In a Cluster only some servers may be short of connections, so repeat only their calls.
	var places []int
	s.do(ctx, func(ctx context.Context, via configurable) bool {
		if replies == nil {
			replies = via.Run(ctx, batch)
		} else {
			for i, reply := range via.Run(ctx, partOf(batch, places)) {
				replies[places[i]] = reply
			}
		}
		places = places[:0]
		for i, reply := range replies {
			if s.starved(reply.Err) {
				places = append(places, i)
			}
		}
		return len(places) > 0
	})
	return replies
}

func (s *shared) Primaries(ctx context.Context) (primaries []redis.Scripting, err error) {
	if !s.Describe().Cluster {
		return []redis.Scripting{s}, nil
	}
	s.do(ctx, func(ctx context.Context, via configurable) bool {
		primaries, err = via.Primaries(ctx)
		return s.starved(err)
	})
	for i, primary := range primaries {
		server := primary.(slotServer)
		node := server.configurable.(adapter)
		server.configurable = &shared{configurable: node, client: node.client, node: true}
		primaries[i] = server
	}
	return primaries, err
}

func (s *shared) ReadConfig(ctx context.Context, pattern string) (config map[string]string, err error) {
	s.do(ctx, func(ctx context.Context, via configurable) bool {
		config, err = via.ReadConfig(ctx, pattern)
		return s.starved(err)
	})
	return config, err
}
