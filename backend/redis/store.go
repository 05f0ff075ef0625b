package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

type store struct {
	settings
	client  Scripting
	cluster bool
	invalid error

	evictionWarning sync.Once
}

// New returns a backend over a driver's adapter. It does not call the store.
// Bad options are reported by [backend.Validator], and so by simba.New.
func New(client Scripting, opts ...Option) backend.Backend {
	described := Description{Unfit: errors.New("the client is nil")}
	if client != nil {
		described = client.Describe()
	}
	s := &store{
		settings: settings{bySlot: described.Cluster, waitTimeout: time.Second},
		client:   client,
		cluster:  described.Cluster,
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&s.settings)
		}
	}
	s.invalid = s.check(described)
	return s
}

func (s *store) Validate() error {
	if s.invalid != nil {
		return fmt.Errorf("redis: %w", s.invalid)
	}
	return nil
}

// fullBatch is where a script's time on the server outweighs its round trip.
const fullBatch = 24

func (s *store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	if req.LeaseDuration < 2*time.Millisecond {
		return backend.OpenResult{}, fmt.Errorf("redis: the lease duration is %v; it must be at least 2ms", req.LeaseDuration)
	}
	if req.Logger == nil {
		req.Logger = slog.New(slog.DiscardHandler)
	}
	opened := newSession(s, req)
	args := []string{opened.lease}
	for key, value := range req.Metadata {
		args = append(args, metadataField+key, value)
	}
	replies, err := s.run(ctx, replicated, call{openScript, []string{opened.key}, args})
	if err != nil {
		return backend.OpenResult{}, err
	}
	if len(replies[0].Values) != 1 {
		return backend.OpenResult{}, errBadReply
	}
	s.warnOfEviction(req.Logger, replies[0].Values[0])
	return backend.OpenResult{Session: opened, Remaining: opened.remaining, FullBatch: fullBatch}, nil
}

func (s *store) warnOfEviction(logger *slog.Logger, policy string) {
	if policy == "" || policy == "noeviction" {
		return
	}
	risk := "leases and tokens can be dropped, so two nodes may hold one name"
	if strings.HasPrefix(policy, "volatile-") {
		risk = "sessions can be dropped, which ends their terms"
	}
	s.evictionWarning.Do(func() {
		logger.Warn("Redis may evict Simba's keys; set maxmemory-policy to noeviction", "maxmemory-policy", policy, "risk", risk)
	})
}

func (s *store) Break(ctx context.Context, req backend.BreakRequest) (backend.BreakResult, error) {
	key := leaseKeys.key(req.Lease.Name)
	found, err := s.ask(ctx, breakScript, []string{key}, decimal(req.Lease.Token))
	if err != nil {
		return backend.BreakResult{}, err
	}
	if err := damage(key, found[0]); err != nil {
		return backend.BreakResult{}, err
	}
	return backend.BreakResult{Freed: found[0] != ""}, nil
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func parseToken(text string) (int64, error) {
	token, err := strconv.ParseInt(text, 10, 64)
	if err != nil || token <= 0 {
		return 0, errBadReply
	}
	return token, nil
}

func parseMillis(text string) (time.Duration, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errBadReply
	}
	return time.Duration(millis) * time.Millisecond, nil
}
