package redis

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Option configures [New] and the adapters' constructors.
type Option func(*settings)

type settings struct {
	bySlot       bool
	waitReplicas int
	waitTimeout  time.Duration

	recoveryWait  recovery.Wait
	retention     names.Retention
	allowEviction bool
	sentinels     Sentinels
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

// WithRecoveryWait sets how long nothing is granted after the store may have lost
// writes. The default is the longest lease in use. A shorter wait can let a successor
// start beside a holder that the store forgot; 0 suits a throwaway store.
func WithRecoveryWait(d time.Duration) Option {
	return func(s *settings) { s.recoveryWait = recovery.FixedWait(d) }
}

// WithKeepNames deletes the record of any free name that has no state, d after its
// latest grant. It declares that no node of the JVM or of the first version will use
// the store again, as those would start such a name's tokens at 1. By default only
// names that they cannot spell are deleted, after an hour.
func WithKeepNames(d time.Duration) Option {
	return func(s *settings) { s.retention = names.KeepAllFor(d) }
}

// WithAllowEviction accepts a server with a maxmemory and an allkeys-* policy, which
// is otherwise refused. It may drop a held lease, so that two nodes hold one name.
func WithAllowEviction(on bool) Option {
	return func(s *settings) { s.allowEviction = on }
}

// WithSentinels makes a new session, a keep-alive, a takeover or a state write count
// only while a majority of the Sentinels name the server that took it. A holder that is
// cut off with an old primary then loses its term before a successor starts. While no
// majority answers, nobody leads. A Sentinel URL turns this on by itself.
func WithSentinels(sentinels Sentinels) Option {
	return func(s *settings) { s.sentinels = sentinels }
}

func (s settings) check(client Description) error {
	waits := s.waitReplicas > 0
	switch {
	case client.Unfit != nil:
		return client.Unfit
	case client.Cluster && !s.bySlot:
		return errors.New("route-by-slot cannot be off with a cluster client")
	case client.Cluster && s.sentinels != nil:
		return errors.New("a cluster client has no Sentinels")
	case s.waitReplicas < 0:
		return fmt.Errorf("wait-replicas is %d; it cannot be negative", s.waitReplicas)
	case s.waitTimeout < time.Millisecond:
		return fmt.Errorf("wait-timeout is %v; it must be at least 1ms", s.waitTimeout)
	case waits && client.NoWait != nil:
		return fmt.Errorf("wait-replicas cannot work: %w", client.NoWait)
	case waits && client.ReadTimeout > 0 && s.waitTimeout >= client.ReadTimeout:
		return fmt.Errorf("wait-timeout (%v) must be shorter than the client's read timeout (%v)", s.waitTimeout, client.ReadTimeout)
	}
	return cmp.Or(s.recoveryWait.Validate(), s.retention.Validate())
}
