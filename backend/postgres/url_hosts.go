package postgres

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/simba-go/simba/internal/store/storeurl"
)

// splitHosts returns a configuration for each server, with the parameters for TLS and hostaddr applied.
func splitHosts(config *pgx.ConnConfig, params url.Values) (hosts []*pgx.ConnConfig, err error) {
	wanted := sessionAttrs(config)
	if wanted == "read-only" || strings.HasSuffix(wanted, "standby") {
		return nil, storeurl.BadValue("target_session_attrs", wanted, "read-write, primary or any, since leases live on the primary")
	}
	security := storeurl.TakeTLS(params)
	security.TakeMode(params, strings.Join(libpqModes, ", ")+" or no-verify", "sslmode")
	groups := attemptsByHost(config)
	for i := range groups {
		host := config.Copy()
		attempts := attemptsByHost(host)[i]
		if !isSocket(attempts[0].Host) {
			if attempts, err = secure(attempts, *security); err != nil {
				return nil, err
			}
		}
		host.Host, host.Port, host.TLSConfig, host.Fallbacks = attempts[0].Host, attempts[0].Port, attempts[0].TLSConfig, attempts[1:]
		if len(groups) > 1 && host.ValidateConnect == nil && wanted != "any" {
			host.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
		}
		hosts = append(hosts, host)
	}
	return hosts, setAddresses(hosts, storeurl.Take(params, "hostaddr"))
}

var sessionAttrsValue = regexp.MustCompile(`(?s)^.*target_session_attrs\s*=\s*'?([\w-]+)`)

// sessionAttrs reads target_session_attrs from the text, since pgx keeps only a function for it.
func sessionAttrs(config *pgx.ConnConfig) string {
	if match := sessionAttrsValue.FindStringSubmatch(config.ConnString()); match != nil {
		return match[1]
	}
	return ""
}

// attemptsByHost groups the ways in which pgx tries each server: with TLS, without, or both.
func attemptsByHost(config *pgx.ConnConfig) [][]*pgconn.FallbackConfig {
	groups := [][]*pgconn.FallbackConfig{{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}}
	for _, next := range config.Fallbacks {
		last := groups[len(groups)-1]
		if len(last) == 1 && last[0].Host == next.Host && last[0].Port == next.Port && (last[0].TLSConfig == nil) != (next.TLSConfig == nil) {
			groups[len(groups)-1] = append(last, next)
		} else {
			groups = append(groups, []*pgconn.FallbackConfig{next})
		}
	}
	return groups
}

func isSocket(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "unix"
}

var hostName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_.-]+$`) })

// secure adds what the other parameters say of TLS to what pgx has made of libpq's.
func secure(attempts []*pgconn.FallbackConfig, security storeurl.TLS) ([]*pgconn.FallbackConfig, error) {
	// A resolver's error would quote anything else.
	if _, err := netip.ParseAddr(attempts[0].Host); err != nil && !hostName().MatchString(attempts[0].Host) {
		return nil, errors.New("each host must be a name, an IP address or the directory of a socket, with no port")
	}
	switch first := attempts[0].TLSConfig; {
	case len(attempts) > 1:
	case first == nil:
		security.Ask(storeurl.Off, "sslmode")
	case !first.InsecureSkipVerify:
		security.Ask(storeurl.VerifyFull, "sslmode")
	case first.VerifyPeerCertificate != nil:
		security.Ask(storeurl.VerifyCA, "sslmode")
	default:
		security.Ask(storeurl.Required, "sslmode")
	}
	mode, err := security.Mode()
	if err != nil {
		return nil, err
	}
	attempts = slices.DeleteFunc(attempts, func(attempt *pgconn.FallbackConfig) bool {
		if attempt.TLSConfig == nil {
			return mode >= storeurl.Required
		}
		return mode == storeurl.Off
	})
	for _, attempt := range attempts {
		if attempt.TLSConfig == nil {
			continue
		}
		if mode == storeurl.VerifyFull {
			attempt.TLSConfig.ServerName = attempt.Host
		}
		err = security.Apply(attempt.TLSConfig)
	}
	return attempts, err
}

// setAddresses dials each host at its hostaddr. The name still serves for TLS and the password file.
func setAddresses(hosts []*pgx.ConnConfig, list string) error {
	if list == "" {
		return nil
	}
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		if _, err := netip.ParseAddr(address); len(addresses) != len(hosts) || address != "" && (err != nil || isSocket(hosts[i].Host)) {
			return errors.New("hostaddr must have one IP address for each host, and no host may be a socket")
		}
		if address != "" {
			hosts[i].LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
		}
	}
	return nil
}

func describe(hosts []*pgx.ConnConfig) string {
	var servers []string
	for _, host := range hosts {
		servers = append(servers, net.JoinHostPort(host.Host, strconv.Itoa(int(host.Port))))
	}
	database := hosts[0].Database
	if database == "" {
		database = hosts[0].User // as the server does
	}
	return "postgres://" + strings.Join(servers, ",") + "/" + database
}
