package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
)

// settings go with every subcommand that holds a lease.
type settings struct {
	flags                *pflag.FlagSet
	lease, renew, margin time.Duration
	drift                float64
	metadata             keyValues
	grace, lossGrace     time.Duration
}

// sessionFlags can also be set as SIMBA_SESSION_ and the name in capitals.
var sessionFlags = []string{"lease-duration", "renew-interval", "drift", "margin"}

func newSettings(flags *pflag.FlagSet) *settings {
	s := &settings{flags: flags, lease: 15 * time.Second, margin: 50 * time.Millisecond, grace: 10 * time.Second, metadata: keyValues{}}
	flags.Var(duration{&s.lease, positive}, "lease-duration", "how long the lease lasts without a renewal")
	flags.Var(duration{&s.renew, positive}, "renew-interval", "time between renewals (default a third of the lease)")
	flags.Float64Var(&s.drift, "drift", 0.01, "the `fraction` by which clocks may differ in speed")
	flags.Var(duration{&s.margin, zeroAllowed}, "margin", "how much earlier than the store this node gives a lease up")
	flags.Var(s.metadata, "metadata", "what simba status shows of this node; repeatable")
	flags.Var(duration{&s.grace, zeroAllowed}, "grace", "time from a voluntary stop to KILL")
	flags.Var(duration{&s.lossGrace, zeroAllowed}, "loss-grace", "how long before the lease's end CMD gets TERM (default a fifth of the lease)")
	return s
}

// readEnvironment fills in what no flag has set. An empty variable is an unset one.
func (s *settings) readEnvironment() error {
	for _, name := range sessionFlags {
		variable := "SIMBA_SESSION_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value, flag := os.Getenv(variable), s.flags.Lookup(name); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				return fmt.Errorf("%s=%q: %w", variable, value, err)
			}
		}
	}
	return nil
}

func (s *settings) renewInterval() time.Duration { return cmp.Or(s.renew, s.lease/3) }

func (s *settings) clientOptions() []simba.Option {
	return []simba.Option{
		simba.WithLeaseDuration(s.lease), simba.WithRenewInterval(s.renewInterval()),
		simba.WithDrift(s.drift), simba.WithMargin(s.margin), simba.WithMetadata(s.metadata),
		// The guard bounds every drain, and the lease must last until it is over.
		simba.WithDrainTimeout(0),
	}
}

func (s *settings) lossGraceIsDefault() bool { return !s.flags.Changed("loss-grace") }

// settleLossGrace makes sure that a healthy lease never comes within the loss
// grace of its deadline. The other timings must be valid.
func (s *settings) settleLossGrace() error {
	leftAtRenewal := time.Duration(float64(s.lease)*(1-s.drift)) - s.margin - s.renewInterval()
	if s.lossGraceIsDefault() {
		s.lossGrace = min(s.lease/5, leftAtRenewal/2)
	} else if s.lossGrace >= leftAtRenewal {
		return fmt.Errorf("--loss-grace %v: must be less than the %v that a lease of %v has left when it is renewed",
			s.lossGrace, leftAtRenewal, s.lease)
	}
	return nil
}
