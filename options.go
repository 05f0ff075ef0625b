package simba

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/records/control"
)

// Option configures a [Client]. Here and elsewhere, a nil option is ignored.
type Option interface{ applyToClient(*settings) }

type clientOption func(*settings)

func (o clientOption) applyToClient(s *settings) { o(s) }

type settings struct {
	timing    engine.Config
	renew     *time.Duration
	drain     *time.Duration
	roles     roleSettings // what roles start from
	metadata  map[string]string
	logger    *slog.Logger
	listeners []func(Event)
}

// WithLeaseDuration sets how long the store waits for a silent client, which is
// how long a failover takes after a crash. The default is 15 s, the most 24 h.
func WithLeaseDuration(d time.Duration) Option {
	return clientOption(func(s *settings) { s.timing.Lease = d })
}

// WithRenewInterval sets the time between keep-alives. The default is a third
// of the lease duration, and the most is half.
func WithRenewInterval(d time.Duration) Option {
	return clientOption(func(s *settings) { s.renew = &d })
}

// WithDrift sets the fraction by which this node's clock may run slower than
// the store's. The default is 0.01; it must be at least 0 and below 0.5.
func WithDrift(fraction float64) Option {
	return clientOption(func(s *settings) { s.timing.Drift = fraction })
}

// WithMargin sets how long before the store's expiry a term ends here, beyond
// the drift. The default is 50 ms.
func WithMargin(d time.Duration) Option {
	return clientOption(func(s *settings) { s.timing.Margin = d })
}

// WithMetadata adds to what others see of this client. The keys "host" and
// "pid" are there unless replaced. All of it may take 1,024 bytes URL-encoded.
func WithMetadata(metadata map[string]string) Option {
	return clientOption(func(s *settings) { maps.Copy(s.metadata, metadata) })
}

// WithLogger sets where the client logs. The default, also for nil, is
// [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return clientOption(func(s *settings) { s.logger = logger })
}

// WithListener is [Client.Subscribe] from before the first event.
func WithListener(listener func(Event)) Option {
	return clientOption(func(s *settings) { s.listeners = append(s.listeners, listener) })
}

func newSettings(opts []Option) (settings, error) {
	host, _ := os.Hostname()
	s := settings{
		timing:   engine.DefaultConfig,
		roles:    roleSettings{finish: engine.DefaultFinishTimeout, health: defaultHealthPolicy},
		metadata: map[string]string{"host": host, "pid": strconv.Itoa(os.Getpid())},
	}
	for _, opt := range opts {
		if opt != nil {
			opt.applyToClient(&s)
		}
	}
	s.timing = s.timing.WithRenew(s.renew)
	s.timing.Host, s.roles.drain = s.metadata["host"], *cmp.Or(s.drain, &s.timing.Lease)
	if s.logger == nil {
		s.logger = slog.Default()
	}
	if err := s.timing.Validate(); err != nil {
		return s, err
	}
	if size := len(backend.EncodeMetadata(s.metadata)); size > backend.MaxMetadataBytes {
		return s, fmt.Errorf("metadata: it takes %d bytes URL-encoded; the limit is %d", size, backend.MaxMetadataBytes)
	}
	// A node whose metadata leaves no room for this obeys controls all the same, but is taken for an older one.
	if s.metadata[control.MetadataKey] = control.Marker(s.timing.Lease, s.timing.Renew); len(backend.EncodeMetadata(s.metadata)) > backend.MaxMetadataBytes {
		delete(s.metadata, control.MetadataKey)
	}
	return s, s.roles.validate()
}
