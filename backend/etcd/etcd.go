package etcd

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

const defaultPrefix = "/simba"

// Option adjusts a backend made by [New].
type Option func(*settings)

type settings struct {
	prefix string
	wait   recovery.Wait
}

// WithPrefix sets what all keys begin with, before a slash. The default is "/simba".
// No store's prefix may lie below another's.
func WithPrefix(prefix string) Option {
	return func(s *settings) { s.prefix = prefix }
}

// WithRecoveryWait sets how long nothing is granted after the store may have lost
// writes. The default is the longest lease among its clients, and anything shorter
// can give two holders. Zero suits a throwaway store.
func WithRecoveryWait(wait time.Duration) Option {
	return func(s *settings) { s.wait = recovery.FixedWait(wait) }
}

// New returns a backend on the client's connection, with its endpoints, TLS and login.
// What wraps the client's KV, Lease or Watcher, such as a namespace, does not apply: use
// [WithPrefix]. New does not call the servers, and the client stays the caller's to close.
//
// The backend is also a [backend.Validator], a [backend.Lister] and a [backend.Breaker].
func New(client *clientv3.Client, opts ...Option) backend.Backend {
	cfg := settings{prefix: defaultPrefix}
	for _, opt := range opts {
		if opt != nil {
			opt(&cfg)
		}
	}
	s := newStore(cfg, func(context.Context) (*clientv3.Client, error) { return client, nil })
	if client == nil || client.ActiveConnection() == nil {
		s.invalid = errors.New("the client is nil or has no connection: make it with clientv3.New")
		s.connect = func(context.Context) (*clientv3.Client, error) { return nil, s.invalid }
	}
	return s
}

type store struct {
	layout
	connect func(context.Context) (*clientv3.Client, error)
	invalid error

	history     history
	guard       *guard
	versionIsOK atomic.Bool
	lastTook    atomic.Int64 // the duration of the latest request that was answered
}

func newStore(cfg settings, connect func(context.Context) (*clientv3.Client, error)) *store {
	prefix := strings.TrimSuffix(cfg.prefix, "/")
	s := &store{layout: layout(prefix + "/"), connect: connect, invalid: cfg.wait.Validate()}
	if prefix == "" {
		s.invalid = errors.New("the prefix is empty: give one such as " + defaultPrefix)
	}
	s.guard = newGuard(s, cfg.wait)
	return s
}

func (s *store) Validate() error { return s.invalid }
