// Package config reads Simba's settings from a file, the environment and flags.
// docs/configuration.md describes them. No error of this package quotes a password.
package config

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/simba-go/simba"
)

// Sources says where the settings come from, the weakest first.
type Sources struct {
	// File is the path of a YAML, JSON or .properties file, or empty for none.
	File string
	// Environ is the environment, as os.Environ gives it.
	Environ []string
	// Overrides has values by full key, such as "simba.store".
	Overrides map[string]string
}

// Config is what the sources say together.
type Config struct {
	Enabled, SchedulingEnabled, MetricsEnabled bool

	Session Session
	// Jobs are in the order of the file, and include those that are not enabled.
	Jobs []Job
	// Warnings are for the log.
	Warnings []string

	// A function, so that printing a Config shows no password.
	store func() (string, error)
}

// Session has the client's timings, with the defaults filled in.
type Session struct {
	LeaseDuration, RenewInterval, Margin time.Duration
	Drift                                float64

	given []simba.Option
}

// Errors of [Config.StoreURL].
var (
	ErrNoStore    = errors.New("no store is configured")
	ErrEmptyStore = errors.New("is empty: give a store's URL")
)

// Load reads the sources, and reports every fault that it finds, one a line.
// What is wrong with the store is left to [Config.StoreURL].
func Load(sources Sources) (*Config, error) {
	s, err := gather(sources)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Enabled:           s.boolean("simba.enabled", true),
		SchedulingEnabled: s.boolean("simba.scheduling.enabled", true),
		MetricsEnabled:    s.boolean("simba.metrics.enabled", true),
		Session:           s.session(),
		Jobs:              s.jobs(),
	}
	s.refuseRetired()
	if err := s.takeFaults(); err != nil {
		return nil, err
	}
	url, err := s.storeURL()
	if faults := s.takeFaults(); faults != nil {
		url, err = "", faults
	}
	c.store, c.Warnings = func() (string, error) { return url, err }, s.warnings
	return c, nil
}

// StoreURL is the URL for simba.Open. It may hold a password: show it only
// through backend.Redact. The error may match [ErrNoStore] or [ErrEmptyStore].
func (c *Config) StoreURL() (string, error) { return c.store() }

// ClientOptions has an option for each session setting that was given.
func (c *Config) ClientOptions() []simba.Option { return c.Session.given }

func (s *settings) session() Session {
	var given []simba.Option
	timing := func(key string, option func(time.Duration) simba.Option, absent time.Duration) time.Duration {
		d, ok := s.duration(key)
		if !ok {
			return absent
		}
		given = append(given, option(d))
		return d
	}
	lease := timing("simba.session.lease-duration", simba.WithLeaseDuration, 15*time.Second)
	renew := timing("simba.session.renew-interval", simba.WithRenewInterval, 0)
	margin := timing("simba.session.margin", simba.WithMargin, 50*time.Millisecond)
	drift, ok := parsed(s, "simba.session.drift", "a fraction such as 0.01", func(text string) (float64, error) {
		return strconv.ParseFloat(text, 64)
	})
	if ok {
		given = append(given, simba.WithDrift(drift))
	} else {
		drift = 0.01
	}
	return Session{LeaseDuration: lease, RenewInterval: cmp.Or(renew, lease/3), Margin: margin, Drift: drift, given: given}
}
