package cli

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config"
)

// settings go with every subcommand that holds a lease.
type settings struct {
	flags *pflag.FlagSet
	// Config is nil before load.
	*config.Config
	metadata         keyValues
	grace, lossGrace time.Duration
}

// sessionFlags are named as the keys under simba.session that they override.
var sessionFlags = []string{"lease-duration", "renew-interval", "drift", "margin"}

func newSettings(flags *pflag.FlagSet) *settings {
	s := &settings{flags: flags, grace: 10 * time.Second, metadata: keyValues{}}
	flags.Var(duration{new(time.Duration), positive}, "lease-duration", "how long the lease lasts without a renewal (default 15s)")
	flags.Var(duration{new(time.Duration), positive}, "renew-interval", "time between renewals (default a third of the lease)")
	flags.Float64("drift", 0, "the `fraction` by which clocks may differ in speed (default 0.01)")
	flags.Var(duration{new(time.Duration), zeroAllowed}, "margin", "how much earlier than the store this node gives a lease up (default 50ms)")
	flags.Var(s.metadata, "metadata", "what simba status shows of this node; repeatable")
	flags.Var(duration{&s.grace, zeroAllowed}, "grace", "time from a voluntary stop to KILL")
	flags.Var(duration{&s.lossGrace, zeroAllowed}, "loss-grace", "how long before the lease's end CMD gets TERM (default a fifth of the lease)")
	return s
}

// load reads the configuration, with the session's flags on top.
func (s *settings) load(store *storeFlags) (err error) {
	for _, name := range sessionFlags {
		if flag := s.flags.Lookup(name); flag.Changed {
			store.overrides["simba.session."+name] = flag.Value.String()
		}
	}
	s.Config, err = store.config()
	return err
}

func (s *settings) clientOptions() []simba.Option {
	// The guard bounds every drain, and the lease must last until it is over.
	return append([]simba.Option{simba.WithMetadata(s.metadata), simba.WithDrainTimeout(0)}, s.ClientOptions()...)
}

func (s *settings) lossGraceIsDefault() bool { return !s.flags.Changed("loss-grace") }

// settleLossGrace makes sure that a healthy lease never comes within the loss
// grace of its deadline. The other timings must be valid.
func (s *settings) settleLossGrace() error {
	lease := s.Session.LeaseDuration
	leftAtRenewal := time.Duration(float64(lease)*(1-s.Session.Drift)) - s.Session.Margin - s.Session.RenewInterval
	if s.lossGraceIsDefault() {
		s.lossGrace = min(lease/5, leftAtRenewal/2)
	} else if s.lossGrace >= leftAtRenewal {
		return fmt.Errorf("--loss-grace %v: must be less than the %v that a lease of %v has left when it is renewed",
			s.lossGrace, leftAtRenewal, lease)
	}
	return nil
}
