package engine

import (
	"fmt"
	"time"
)

// Config is a client's timing, and the host that it is on.
type Config struct {
	Host   string
	Lease  time.Duration
	Renew  time.Duration
	Drift  float64
	Margin time.Duration
}

// DefaultConfig has the defaults, but for Renew, which follows the lease: see [Config.WithRenew].
var DefaultConfig = Config{Lease: 15 * time.Second, Drift: 0.01, Margin: 50 * time.Millisecond}

// The defaults of a role's finish timeout and health check.
const (
	DefaultFinishTimeout  = 10 * time.Second
	DefaultHealthInterval = 10 * time.Second
	DefaultHealthFailures = 3
)

// WithRenew sets the renew interval to the one given or, for nil, to a third of the lease.
func (c Config) WithRenew(given *time.Duration) Config {
	if c.Renew = c.Lease / 3; given != nil {
		c.Renew = *given
	}
	return c
}

// LeftAtRenewal is how long a healthy term is still valid when its keep-alive is due.
func (c Config) LeftAtRenewal() time.Duration { return c.trusted(c.Lease) - c.Renew }

// maxLease keeps sums of times far from overflow.
const maxLease = 24 * time.Hour

// Validate refuses timings under which a session could not be kept.
func (c Config) Validate() error {
	switch {
	case c.Lease <= 0 || c.Lease > maxLease:
		return fmt.Errorf("lease duration %v: must be positive and at most %v", c.Lease, maxLease)
	case c.Renew <= 0:
		return fmt.Errorf("renew interval %v: must be positive", c.Renew)
	case c.Renew > c.Lease/2:
		return fmt.Errorf("renew interval %v: must be at most half of the lease duration %v", c.Renew, c.Lease)
	case !(c.Drift >= 0 && c.Drift < 0.5):
		return fmt.Errorf("drift %v: must be at least 0 and below 0.5", c.Drift)
	case c.Margin < 0:
		return fmt.Errorf("margin %v: must not be negative", c.Margin)
	case c.LeftAtRenewal() <= 0:
		return fmt.Errorf("lease duration %v: less drift %v and margin %v it leaves %v, which must be more than the renew interval %v",
			c.Lease, c.Drift, c.Margin, c.trusted(c.Lease), c.Renew)
	}
	return nil
}

// trusted is the part of the store's remaining time that this node counts on.
func (c Config) trusted(remaining time.Duration) time.Duration {
	return c.atLeast(remaining) - c.Margin
}

// atLeast is the least that another clock counts while one counts d.
func (c Config) atLeast(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (1 - c.Drift))
}

// atMost is the most that it counts.
func (c Config) atMost(d time.Duration) time.Duration {
	return time.Duration(float64(d) / (1 - c.Drift))
}

// poll is the longest time between two looks at the store without hints.
func (c Config) poll() time.Duration { return c.Renew / 4 }

// callTimeout leaves time to try again within one lease.
func (c Config) callTimeout() time.Duration { return c.Lease / 2 }

// maxRetryDelay keeps recovery within a second of the store's return.
func (c Config) maxRetryDelay() time.Duration { return min(c.poll(), 500*time.Millisecond) }

// minRenewDelay keeps retries from spinning as the deadline nears.
func (c Config) minRenewDelay() time.Duration { return min(c.Lease/100, c.Renew) }
