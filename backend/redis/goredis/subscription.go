package goredis

import (
	"context"
	"sync"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend/redis"
)

// subscription lets its first command, and never Receive, dial the connection. A cluster
// client then goes to the server of the first lease, the only one whose release counts this
// waiter. Without a channel it would pick any.
type subscription struct {
	pubSub *driver.PubSub
	begun  chan struct{}
	begin  func()
}

func (a adapter) Subscribe(ctx context.Context) (redis.Subscription, error) {
	begun := make(chan struct{})
	return subscription{a.client.Subscribe(ctx), begun, sync.OnceFunc(func() { close(begun) })}, nil
}

func (s subscription) Subscribe(ctx context.Context, channels []string) error {
	defer s.begin()
	return s.pubSub.Subscribe(ctx, channels...)
}

func (s subscription) Unsubscribe(ctx context.Context, channels []string) error {
	defer s.begin()
	return s.pubSub.Unsubscribe(ctx, channels...)
}

func (s subscription) Close() error {
	defer s.begin()
	return s.pubSub.Close()
}

func (s subscription) Receive(ctx context.Context) (redis.Message, error) {
	<-s.begun
	received, err := s.pubSub.Receive(ctx)
	switch received := received.(type) {
	case *driver.Message:
		return redis.Message{Kind: "message", Channel: received.Channel, Payload: received.Payload}, nil
	case *driver.Subscription:
		return redis.Message{Kind: received.Kind, Channel: received.Channel}, nil
	}
	return redis.Message{}, err
}
