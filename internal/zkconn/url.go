package zkconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Scheme begins the URL of a ZooKeeper store.
const Scheme = "zookeeper"

var parameters = []string{
	"connect-string", "root", "connection-timeout", "auth.scheme", "auth.credentials", "acl", "max-buffer",
	"tls", "tls.ca-file", "tls.cert-file", "tls.key-file", "tls.server-name",
}

// ParseURL reads and validates zookeeper://[user:password@]host:port,.../root?...
// It loads the TLS files that the URL names. Its errors quote no password.
func ParseURL(text string) (Config, error) {
	settings, err := splitURL(text)
	if err != nil {
		return Config{}, err
	}
	c := NewConfig(settings["connect-string"])
	for _, key := range parameters {
		value, given := settings[key]
		if !given {
			continue
		}
		switch key {
		case "root":
			c.Root = value
		case "connection-timeout":
			c.ConnectionTimeout, err = time.ParseDuration(value)
		case "auth.scheme":
			c.AuthScheme = value
		case "auth.credentials":
			if c.Credentials = value; value == "" {
				err = errors.New("it is empty")
			}
		case "acl":
			c.ACL = value
		case "max-buffer":
			c.MaxBuffer, err = strconv.Atoi(value)
		}
		if err != nil {
			return Config{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	if c.TLS, err = loadTLS(settings); err != nil {
		return Config{}, err
	}
	return c, c.Validate()
}

// splitURL turns each part of a URL into the parameter that it stands for.
// Package url cannot parse a list of hosts.
func splitURL(text string) (map[string]string, error) {
	rest, found := strings.CutPrefix(text, Scheme+"://")
	if !found {
		return nil, errors.New("it must begin with " + Scheme + "://")
	}
	errEscape := errors.New("it is badly escaped: percent-encode any of / ? & ; % in a password or a value")
	rest, query, _ := strings.Cut(rest, "?")
	values, err := url.ParseQuery(query)
	servers, root := cutPath(rest)
	if err != nil || strings.Contains(root, "@") {
		return nil, errEscape
	}
	var credentials string
	if at := strings.LastIndexByte(servers, '@'); at >= 0 {
		credentials, servers = servers[:at], servers[at+1:]
	}
	if root == "/" {
		root = ""
	}
	for key, part := range map[string]string{"auth.credentials": credentials, "connect-string": servers, "root": root} {
		if part, err = url.PathUnescape(part); err != nil {
			return nil, errEscape
		}
		if part != "" {
			values.Add(key, part)
		}
	}
	settings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch {
		case strings.Contains(key, "@"):
			return nil, errEscape
		case !slices.Contains(parameters, key):
			return nil, fmt.Errorf("unknown parameter %q; ZooKeeper takes %s", key, strings.Join(parameters, ", "))
		case len(values[key]) > 1:
			return nil, fmt.Errorf("%s is given twice", key)
		}
		settings[key] = values.Get(key)
	}
	return settings, nil
}

func loadTLS(settings map[string]string) (config *tls.Config, err error) {
	caFile, certFile, keyFile := settings["tls.ca-file"], settings["tls.cert-file"], settings["tls.key-file"]
	config = &tls.Config{ServerName: settings["tls.server-name"]}
	implied := caFile+certFile+keyFile+config.ServerName != ""
	wanted := implied
	if value, given := settings["tls"]; given {
		if wanted, err = strconv.ParseBool(value); err != nil {
			return nil, fmt.Errorf("tls must be true or false, not %q", value)
		}
	}
	switch {
	case !wanted && implied:
		return nil, errors.New("tls is false, but other tls parameters are set")
	case !wanted:
		return nil, nil
	case (certFile == "") != (keyFile == ""):
		return nil, errors.New("tls.cert-file and tls.key-file go together")
	}
	if caFile != "" {
		authorities, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca-file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("tls.ca-file: %s holds no PEM certificate", caFile)
		}
	}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.cert-file and tls.key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
