package kubernetes

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// Option adjusts a backend made by [New].
type Option func(*settings)

type settings struct {
	layout
	clockSkew    time.Duration
	recoveryWait recovery.Wait
	retention    names.Retention
}

const maxClockSkew = 24 * time.Hour

func defaultSettings() settings {
	return settings{layout: layout{prefix: "simba"}, clockSkew: 5 * time.Second, retention: names.KeepAllFor(5 * time.Minute)}
}

// WithPrefix sets what the names of the Leases begin with. The default is "simba". Stores
// with different prefixes share a namespace and nothing else.
func WithPrefix(prefix string) Option {
	return func(s *settings) { s.prefix = prefix }
}

// WithClockSkew says by how much the clocks of the API servers may differ. The default is 5 s.
// A process that finds a holder dead, without having watched it die, waits that much longer.
func WithClockSkew(skew time.Duration) Option {
	return func(s *settings) { s.clockSkew = skew }
}

// WithRecoveryWait sets how long nothing is granted after the store may have lost writes. The
// default follows the longest lease among its clients, and anything shorter can give two holders.
func WithRecoveryWait(wait time.Duration) Option {
	return func(s *settings) { s.recoveryWait = recovery.FixedWait(wait) }
}

// WithKeepNames sets how long the Lease of a name stays once it is free and has no state.
// The default is five minutes.
func WithKeepNames(keep time.Duration) Option {
	return func(s *settings) { s.retention = names.KeepAllFor(keep) }
}

// dnsLabel is the form of a namespace, and of a prefix.
var dnsLabel = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`) })

const dnsLabelInWords = "at most 63 lower-case letters, digits and hyphens, with no hyphen at an end"

func (s settings) validate() error {
	switch {
	case !dnsLabel().MatchString(s.prefix) || strings.Contains(s.prefix, "--"):
		return storeurl.BadValue(prefixParameter, s.prefix, dnsLabelInWords+" or beside another")
	case s.clockSkew < 0 || s.clockSkew > maxClockSkew:
		return fmt.Errorf("%s is %v: it must be from 0 to %v", skewParameter, s.clockSkew, maxClockSkew)
	}
	return cmp.Or(s.recoveryWait.Validate(), s.retention.Validate())
}
