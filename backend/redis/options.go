package redis

import (
	"errors"
	"fmt"
	"time"
)

// Option configures [New] and the adapters' constructors.
type Option func(*settings)

type settings struct {
	bySlot       bool
	waitReplicas int
	waitTimeout  time.Duration
}

// WithRouteBySlot gives each script call a single key, as a Cluster demands, at
// the price of a second round trip. It is on by itself for a cluster client.
// Turn it on for a proxy that shards keys behind one address.
func WithRouteBySlot(on bool) Option {
	return func(s *settings) { s.bySlot = on }
}

// WithWaitReplicas makes a new session, a grant, a keep-alive or a state write
// count only once n replicas have confirmed it. A grant that they do not confirm
// is given back. While fewer are reachable, nobody leads. The default is 0.
func WithWaitReplicas(n int) Option {
	return func(s *settings) { s.waitReplicas = n }
}

// WithWaitTimeout limits each wait for replicas. It must be shorter than the
// client's read timeout. The default is one second.
func WithWaitTimeout(d time.Duration) Option {
	return func(s *settings) { s.waitTimeout = d }
}

func (s settings) check(client Description) error {
	waits := s.waitReplicas > 0
	switch {
	case client.Unfit != nil:
		return client.Unfit
	case client.Cluster && !s.bySlot:
		return errors.New("route-by-slot cannot be off with a cluster client")
	case s.waitReplicas < 0:
		return fmt.Errorf("wait-replicas is %d; it cannot be negative", s.waitReplicas)
	case s.waitTimeout < time.Millisecond:
		return fmt.Errorf("wait-timeout is %v; it must be at least 1ms", s.waitTimeout)
	case waits && client.NoWait != nil:
		return fmt.Errorf("wait-replicas cannot work: %w", client.NoWait)
	case waits && client.ReadTimeout > 0 && s.waitTimeout >= client.ReadTimeout:
		return fmt.Errorf("wait-timeout (%v) must be shorter than the client's read timeout (%v)", s.waitTimeout, client.ReadTimeout)
	}
	return nil
}
