package rueidis

import (
	"cmp"
	"context"
	"net"

	driver "github.com/redis/rueidis"

	"github.com/simba-go/simba/backend/redis"
)

type subscription struct {
	conn     driver.DedicatedClient
	messages chan redis.Message
	failed   <-chan error
	closed   chan struct{}
}

func (a adapter) Subscribe(context.Context) (redis.Subscription, error) {
	conn, _ := a.client.Dedicate() // Closing it also hands it back.
	s := &subscription{conn: conn, messages: make(chan redis.Message), closed: make(chan struct{})}
	s.failed = conn.SetPubSubHooks(driver.PubSubHooks{
		OnMessage:      func(m driver.PubSubMessage) { s.deliver("message", m.Channel) },
		OnSubscription: func(m driver.PubSubSubscription) { s.deliver(m.Kind, m.Channel) },
	})
	return s, nil
}

func (s *subscription) deliver(kind, channel string) {
	select {
	case s.messages <- redis.Message{Kind: kind, Channel: channel}:
	case <-s.closed:
	}
}

func (s *subscription) Subscribe(ctx context.Context, channels []string) error {
	return s.conn.Do(ctx, s.conn.B().Subscribe().Channel(channels...).Build()).Error()
}

func (s *subscription) Unsubscribe(ctx context.Context, channels []string) error {
	return s.conn.Do(ctx, s.conn.B().Unsubscribe().Channel(channels...).Build()).Error()
}

func (s *subscription) Receive(context.Context) (redis.Message, error) {
	select {
	case message := <-s.messages:
		return message, nil
	case err := <-s.failed:
		return redis.Message{}, cmp.Or(err, net.ErrClosed)
	case <-s.closed:
		return redis.Message{}, net.ErrClosed
	}
}

func (s *subscription) Close() error {
	close(s.closed)
	s.conn.Close()
	return nil
}
