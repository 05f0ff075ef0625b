package sqlstore

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// Config holds the options of every SQL store. Its zero value is the default.
type Config struct {
	// KeepSchema forbids a session to create tables.
	KeepSchema   bool
	QueryTimeout time.Duration
	RecoveryWait recovery.Wait
	Retention    names.Retention
}

// Parameters lists the URL parameters that only SQL stores have.
var Parameters = []string{"create-schema", "query-timeout"}

func (c Config) validate() error {
	if c.QueryTimeout < 0 {
		return fmt.Errorf("the query timeout is %v: it must not be negative", c.QueryTimeout)
	}
	return errors.Join(c.RecoveryWait.Validate(), c.Retention.Validate())
}

// Configure applies a backend's options to the zero value of its settings.
func Configure[Settings any, Option ~func(*Settings)](options []Option) Settings {
	var settings Settings
	for _, option := range options {
		if option != nil {
			option(&settings)
		}
	}
	return settings
}

// TakeConfig removes the parameters of a [Config] from a URL's, and reads them.
func TakeConfig(params url.Values) (cfg Config, err error) {
	create := true
	err = cmp.Or(
		storeurl.TakeAs(params, "query-timeout", "a duration such as 5s, or 0 for none", parseTimeout, &cfg.QueryTimeout),
		storeurl.TakeCommon(params, &cfg.RecoveryWait, &cfg.Retention),
		storeurl.TakeBool(params, "create-schema", &create),
	)
	cfg.KeepSchema = !create
	return cfg, err
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	return timeout, cmp.Or(err, Config{QueryTimeout: timeout}.validate())
}
