package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

type store struct {
	settings
	client  Scripting
	cluster bool
	invalid error

	keeper  *recovery.Keeper
	sweeper *sweeper
	// lastServers is what the latest look at the marker found.
	lastServers      atomic.Pointer[[]server]
	unverifiedRoutes unverifiedRoutes
	notDurable       notDurable

	evictionWarning, sentinelWarning sync.Once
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
	if adapter, can := client.(sentinelUser); can && s.sentinels != nil {
		adapter.UseSentinels(s.sentinels)
	}
	s.invalid = s.check(described)
	s.keeper, s.sweeper = recovery.NewKeeper(markerSource{store: s}, s.recoveryWait), newSweeper(s)
	return s
}

func (s *store) Validate() error {
	if s.invalid != nil {
		return fmt.Errorf("redis: %w", s.invalid)
	}
	return nil
}

// fullBatch is the number of names from which a script takes longer than its round trip,
// so that a larger batch would gain little.
const fullBatch = 24

func (s *store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	if req.LeaseDuration < 2*time.Millisecond {
		return backend.OpenResult{}, fmt.Errorf("redis: the lease duration is %v; it must be at least 2ms", req.LeaseDuration)
	}
	if req.Logger == nil {
		req.Logger = slog.New(slog.DiscardHandler)
	}
	opened := newSession(s, req)
	recovered, err := s.keeper.Check(ctx, opened.client, req.Loss)
	if err != nil {
		return backend.OpenResult{}, err
	}
	opened.lastRecovery.Store(&recovered)
	if err := s.checkServers(req.Logger); err != nil {
		return backend.OpenResult{}, err
	}
	args := []string{opened.lease}
	for key, value := range req.Metadata {
		args = append(args, metadataField+key, value)
	}
	replies, err := s.run(ctx, replicatedAndIdentified, call{openScript, []string{opened.key}, args})
	if err != nil {
		return backend.OpenResult{}, err
	}
	if len(replies[0].Values) != 1 {
		return backend.OpenResult{}, errBadReply
	}
	vouchAge, err := opened.vouchFor(ctx, replies)
	if err != nil {
		return backend.OpenResult{}, err
	}
	return backend.OpenResult{
		Session: opened, Abilities: backend.AbilitiesOf(opened),
		Remaining: opened.remaining - vouchAge, FullBatch: fullBatch, Recovers: true, Recovery: recovered,
	}, nil
}

// checkServers judges the settings of the servers that the latest marker check found.
func (s *store) checkServers(logger *slog.Logger) error {
	servers := *s.lastServers.Load()
	if len(servers) == 0 && s.sentinels != nil {
		s.sentinelWarning.Do(func() {
			logger.Warn("this Redis user may not run INFO, so a holder that is cut off with an old primary keeps its term; allow it +info")
		})
	}
	return s.checkEviction(logger, servers)
}

func (s *store) Break(ctx context.Context, req backend.BreakRequest) (backend.BreakResult, error) {
	key, placeholder := leaseKeys.key(req.Lease.Name), ""
	if req.Reserve {
		placeholder = placeholderPrefix
	}
	found, err := s.ask(ctx, breakScript, []string{key}, decimal(req.Lease.Token), placeholder)
	if err != nil {
		return backend.BreakResult{}, err
	}
	if err := damage(key, found[0]); err != nil {
		return backend.BreakResult{}, err
	}
	res := backend.BreakResult{Freed: found[0] != ""}
	if strings.HasPrefix(found[0], placeholderPrefix) {
		res.ReservedBy = found[0]
	}
	return res, nil
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func parseToken(text string) (int64, error) {
	token, err := strconv.ParseInt(text, 10, 64)
	if err != nil || token <= 0 {
		return 0, errBadReply
	}
	return token, nil
}

// noteLastToken adds the token of a name's latest grant, unless its record is damaged.
func noteLastToken(tokens *backend.LastTokens, name, text string) {
	token, err := strconv.ParseInt(text, 10, 64)
	if err != nil || token < 0 {
		return
	}
	if *tokens == nil {
		*tokens = backend.LastTokens{}
	}
	(*tokens)[name] = token
}

func parseMillis(text string) (time.Duration, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errBadReply
	}
	return time.Duration(millis) * time.Millisecond, nil
}
