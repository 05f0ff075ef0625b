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
	begun    bool
}

func (a *adapter) Subscribe(context.Context) (redis.Subscription, error) {
	conn, _ := a.dedicate() // Closing it also hands it back.
	if conn == nil {
		return nil, errPoolExhausted
	}
	s := &subscription{conn: conn, messages: make(chan redis.Message), closed: make(chan struct{})}
	s.failed = conn.SetPubSubHooks(driver.PubSubHooks{
		OnMessage:      func(m driver.PubSubMessage) { s.deliver("message", m.Channel, m.Message) },
		OnSubscription: func(m driver.PubSubSubscription) { s.deliver(m.Kind, m.Channel, "") },
	})
	return s, nil
}

func (s *subscription) deliver(kind, channel, payload string) {
	select {
	case s.messages <- redis.Message{Kind: kind, Channel: channel, Payload: payload}:
	case <-s.closed:
	}
}

func (s *subscription) Subscribe(ctx context.Context, channels []string) error {
	return s.do(ctx, s.conn.B().Subscribe().Channel(channels...).Build(), channels[0])
}

func (s *subscription) Unsubscribe(ctx context.Context, channels []string) error {
	return s.do(ctx, s.conn.B().Unsubscribe().Channel(channels...).Build(), channels[0])
}

// do lets the first command choose the server in a Cluster. It takes that of the first
// lease, the only one whose release counts this waiter.
func (s *subscription) do(ctx context.Context, cmd driver.Completed, channel string) error {
	if !s.begun {
		s.begun, cmd = true, cmd.SetSlot(channel)
	}
	return s.conn.Do(ctx, cmd).Error()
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
