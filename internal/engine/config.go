package engine

import (
	"fmt"
	"time"
)

// Config is a client's timing.
type Config struct {
	Lease  time.Duration
	Renew  time.Duration
	Drift  float64
	Margin time.Duration
}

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
	case c.trusted(c.Lease) <= c.Renew:
		return fmt.Errorf("lease duration %v: less drift %v and margin %v it leaves %v, which must be more than the renew interval %v",
			c.Lease, c.Drift, c.Margin, c.trusted(c.Lease), c.Renew)
	}
	return nil
}

// trusted is the part of the store's remaining time that this node counts on.
func (c Config) trusted(remaining time.Duration) time.Duration {
	return time.Duration(float64(remaining)*(1-c.Drift)) - c.Margin
}

// poll is the longest time between two looks at the store without hints.
func (c Config) poll() time.Duration { return c.Renew / 4 }

// callTimeout leaves time to try again within one lease.
func (c Config) callTimeout() time.Duration { return c.Lease / 2 }

// maxRetryDelay keeps recovery within a second of the store's return.
func (c Config) maxRetryDelay() time.Duration { return min(c.poll(), 500*time.Millisecond) }

// minRenewDelay keeps retries from spinning as the deadline nears.
func (c Config) minRenewDelay() time.Duration { return min(c.Lease/100, c.Renew) }
