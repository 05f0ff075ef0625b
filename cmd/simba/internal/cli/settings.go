package cli

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/engine"
)

// settings go with every subcommand that holds a lease.
type settings struct {
	flags *pflag.FlagSet
	// Config is nil before load.
	*config.Config
	metadata                        keyValues
	grace, lossGrace, finishTimeout time.Duration
	concurrency                     int
}

// sessionFlags are named as the keys under simba.session that they override.
var sessionFlags = []string{"lease-duration", "renew-interval", "drift", "margin"}

func newSettings(flags *pflag.FlagSet) *settings {
	s := &settings{flags: flags, grace: 10 * time.Second, metadata: keyValues{}}
	defaults := engine.DefaultConfig
	flags.Var(duration{&defaults.Lease, positive}, "lease-duration", "how long the lease lasts without a renewal")
	flags.Var(duration{new(time.Duration), positive}, "renew-interval", "time between renewals (default a third of the lease)")
	flags.Float64("drift", defaults.Drift, "the `fraction` by which clocks may differ in speed")
	flags.Var(duration{&defaults.Margin, zeroAllowed}, "margin", "how much earlier than the store this node gives a lease up")
	flags.Var(s.metadata, "metadata", "what simba status shows of this node; repeatable")
	flags.Var(duration{&s.grace, zeroAllowed}, "grace", "time from a voluntary stop to KILL, and for what CMD leaves running to finish")
	flags.Var(duration{&s.lossGrace, zeroAllowed}, "loss-grace", "how long before the lease's end CMD gets TERM (default a fifth of the lease)")
	return s
}

func (s *settings) addFinishFlag() {
	s.finishTimeout = engine.DefaultFinishTimeout
	s.flags.Var(duration{&s.finishTimeout, zeroAllowed}, "finish-timeout", "how long a stop or a handover leaves a cron run alone, before it sends TERM")
}

// load reads the configuration, with the session's flags on top, and refuses timings
// that a client would.
func (s *settings) load(store *storeFlags) (err error) {
	for _, name := range sessionFlags {
		if flag := s.flags.Lookup(name); flag.Changed {
			store.overrides["simba.session."+name] = flag.Value.String()
		}
	}
	if s.Config, err = store.config(); err != nil {
		return err
	}
	if err := s.Timing.Validate(); err != nil {
		return err
	}
	return s.settleLossGrace()
}

func (s *settings) clientOptions() []simba.Option {
	// No drain timeout: the guard kills a command after its grace, and the lease must be
	// held until then.
	options := append([]simba.Option{simba.WithMetadata(s.metadata), simba.WithDrainTimeout(0)}, s.ClientOptions...)
	if s.flags.Changed("finish-timeout") {
		options = append(options, simba.WithFinishTimeout(s.finishTimeout))
	}
	if s.concurrency > 0 {
		options = append(options, simba.WithConcurrency(s.concurrency))
	}
	return options
}

func (s *settings) lossGraceIsDefault() bool { return !s.flags.Changed("loss-grace") }

// settleLossGrace keeps the loss grace below the time that a healthy lease has left just
// before a renewal. Otherwise the command would get TERM although nothing is wrong.
func (s *settings) settleLossGrace() error {
	lease := s.Timing.Lease
	leftAtRenewal := s.Timing.LeftAtRenewal()
	if s.lossGraceIsDefault() {
		s.lossGrace = min(lease/5, leftAtRenewal/2)
	} else if s.lossGrace >= leftAtRenewal {
		return fmt.Errorf("--loss-grace %v: must be less than the %v that a lease of %v has left when it is renewed",
			s.lossGrace, leftAtRenewal, lease)
	}
	return nil
}
