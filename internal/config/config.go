// Package config reads Simba's settings from a file, the environment and flags.
// docs/configuration.md and docs/spring.md describe them. No error of this package quotes a password.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/engine"
)

// Sources says where the settings come from, the weakest first.
type Sources struct {
	// File is the path of a YAML, JSON or .properties file, or empty for none. The files
	// that Spring Boot would read with it are read too.
	File string
	// Environ is the environment, as os.Environ gives it.
	Environ []string
	// Overrides has values by full key, such as "simba.store".
	Overrides map[string]string
}

// Config is what the sources say together.
type Config struct {
	Enabled, SchedulingEnabled, MetricsEnabled bool

	// Timing has the defaults filled in, and has not been validated.
	Timing engine.Config
	// ClientOptions has an option for each part of Timing that was given, and for the limits on runs.
	ClientOptions []simba.Option
	finishTimeout *time.Duration
	concurrency   int
	// Jobs are in the order of the file, and include those that are not enabled.
	Jobs []Job
	// Files are those that were read, and Profiles those that are active, each the weakest first.
	Files, Profiles []string
	// Warnings are for the log.
	Warnings []string

	// A function, so that printing a Config shows no password.
	store func() (string, error)
}

// Errors of [Config.StoreURL].
var (
	ErrNoStore    = errors.New("no store is configured")
	ErrEmptyStore = errors.New("is empty: give a store's URL")
)

// Load reads the sources, and reports every fault that it finds, one a line.
// What is wrong with the store is left to [Config.StoreURL].
func Load(sources Sources) (*Config, error) {
	s, err := gather(sources, nil)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Enabled:           s.boolean("simba.enabled", true),
		SchedulingEnabled: s.boolean("simba.scheduling.enabled", true),
		MetricsEnabled:    s.boolean("simba.metrics.enabled", true),
		Jobs:              s.jobs(),
		Files:             s.files,
		Profiles:          s.profiles,
	}
	s.readTiming(c)
	s.readLimits(c)
	s.refuseRetired()
	if err := s.takeFaults(); err != nil {
		return nil, err
	}
	url, err := s.storeURL()
	s.weighNearMisses(sources, url)
	if faults := s.takeFaults(); faults != nil {
		url, err = "", faults
	}
	if doubts := s.weighDoubts(); doubts != nil {
		url, err = "", doubts
	}
	s.hideSecrets(c.Jobs, url)
	c.store, c.Warnings = func() (string, error) { return url, err }, s.warnings
	return c, nil
}

// weighDoubts refuses to choose a store that the application might not. A store that
// no file can change leaves nothing to choose.
func (s *settings) weighDoubts() error {
	if store, _ := s.raw(storeKey); store.rank == fromFile && len(s.doubts) > 0 {
		return fmt.Errorf("%w\nthat could change the store; mend it, or name the store in SIMBA_STORE", errors.Join(s.doubts...))
	}
	for _, doubt := range s.doubts {
		s.warnings = append(s.warnings, doubt.Error())
	}
	return nil
}

// StoreURL is the URL for simba.Open. It may hold a password: show it only
// through backend.Redact. The error may match [ErrNoStore] or [ErrEmptyStore].
func (c *Config) StoreURL() (string, error) { return c.store() }

// SetsUpClientAs says whether a client that was made by one would be made alike by the other.
func (c *Config) SetsUpClientAs(other *Config) bool {
	return c.Timing == other.Timing && c.concurrency == other.concurrency && reflect.DeepEqual(c.finishTimeout, other.finishTimeout)
}

func (s *settings) readLimits(c *Config) {
	if c.finishTimeout = s.jobDuration("simba.finish-timeout"); c.finishTimeout != nil {
		c.ClientOptions = append(c.ClientOptions, simba.WithFinishTimeout(*c.finishTimeout))
	}
	if c.concurrency, _ = s.integer("simba.concurrency", 1, math.MaxInt32); c.concurrency > 0 {
		c.ClientOptions = append(c.ClientOptions, simba.WithConcurrency(c.concurrency))
	}
}

func (s *settings) readTiming(c *Config) {
	c.Timing = engine.DefaultConfig
	read := func(key string, option func(time.Duration) simba.Option) *time.Duration {
		given := optional(s.duration("simba.session." + key))
		if given != nil {
			c.ClientOptions = append(c.ClientOptions, option(*given))
		}
		return given
	}
	c.Timing.Lease = *cmp.Or(read("lease-duration", simba.WithLeaseDuration), &c.Timing.Lease)
	c.Timing = c.Timing.WithRenew(read("renew-interval", simba.WithRenewInterval))
	c.Timing.Margin = *cmp.Or(read("margin", simba.WithMargin), &c.Timing.Margin)
	parseFraction := func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }
	if drift, ok := parsed(s, "simba.session.drift", "a fraction such as 0.01", parseFraction); ok {
		c.Timing.Drift, c.ClientOptions = drift, append(c.ClientOptions, simba.WithDrift(drift))
	}
}
