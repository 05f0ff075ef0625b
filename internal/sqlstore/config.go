package sqlstore

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config holds the options of every SQL store. Its zero value is the default.
type Config struct {
	// KeepSchema forbids a session to create tables.
	KeepSchema   bool
	QueryTimeout time.Duration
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
	const timeoutKey = "query-timeout"
	if params.Has(timeoutKey) {
		cfg.QueryTimeout, err = time.ParseDuration(params.Get(timeoutKey))
		if err != nil || cfg.QueryTimeout < 0 {
			return cfg, fmt.Errorf("%s is %q: it must be a duration such as 5s, or 0 for none", timeoutKey, params.Get(timeoutKey))
		}
		params.Del(timeoutKey)
	}
	create, err := TakeBool(params, "create-schema", true)
	cfg.KeepSchema = !create
	return cfg, err
}

// TakeBool removes a parameter, and reads it.
func TakeBool(params url.Values, key string, absent bool) (bool, error) {
	if !params.Has(key) {
		return absent, nil
	}
	defer params.Del(key)
	value, err := strconv.ParseBool(params.Get(key))
	if err != nil {
		return false, fmt.Errorf("%s is %q: it must be true or false", key, params.Get(key))
	}
	return value, nil
}

// ParseURL is url.Parse, with an error that quotes no part of a password.
func ParseURL(location string) (*url.URL, url.Values, error) {
	const advice = "; write any of @ : / ? # % & ; in a name or a password as its percent escape"
	parsed, err := url.Parse(strings.TrimPrefix(location, "jdbc:"))
	if err != nil || parsed.Opaque != "" || parsed.Fragment != "" || strings.Contains(parsed.EscapedPath(), "@") {
		return nil, nil, errors.New("it must have the form SCHEME://USER:PASSWORD@HOST:PORT/DATABASE" + advice)
	}
	params, err := url.ParseQuery(parsed.RawQuery)
	if err != nil || strings.Contains(strings.Join(slices.Collect(maps.Keys(params)), ""), "@") {
		return nil, nil, errors.New("its parameters are malformed" + advice)
	}
	return parsed, params, nil
}
