// Package redisurl turns a store URL into a go-redis client and the backend's settings.
package redisurl

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Target is what a URL stands for.
type Target struct {
	// Client has not called the store yet. It is a *redis.ClusterClient for a
	// Cluster, and otherwise a *redis.Client. The caller closes it.
	Client       redis.UniversalClient
	RouteBySlot  bool
	WaitReplicas int
	WaitTimeout  time.Duration
}

// Schemes lists the schemes that [Open] takes.
func Schemes() []string {
	return []string{"redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"}
}

// Open reads a URL. Its errors quote no password.
func Open(storeURL string) (Target, error) {
	a, err := split(storeURL)
	if err != nil {
		return Target{}, err
	}
	target := Target{RouteBySlot: a.layout == "cluster", WaitTimeout: time.Second}
	err = cmp.Or(
		setting(a, "route-by-slot", "true or false", strconv.ParseBool, &target.RouteBySlot),
		setting(a, "wait-replicas", "a whole number", strconv.Atoi, &target.WaitReplicas),
		setting(a, "wait-timeout", "a duration such as 500ms", time.ParseDuration, &target.WaitTimeout),
		a.readTLS(),
	)
	if err != nil {
		return Target{}, err
	}

	// With RESP3 the driver looks for pushed messages around every call.
	a.suggest("protocol", "2")
	// Simba retries by itself, and gives every call a deadline.
	a.suggest("context_timeout_enabled", "true")
	a.suggest("max_retries", "-1")
	a.suggest("dialer_retries", "1")
	a.suggest("disable_identity", "true")
	if target.WaitReplicas > 0 {
		a.suggest("read_timeout", (target.WaitTimeout + 5*time.Second).String())
	}
	switch a.layout {
	case "sentinel":
		target.Client, err = a.sentinelClient()
	case "cluster":
		target.Client, err = a.clusterClient()
	default:
		target.Client, err = a.singleClient()
	}
	return target, err
}

// address is a URL taken apart. Parameters are removed as they are understood,
// and go-redis reads or refuses the rest.
type address struct {
	scheme, layout string
	user           *url.Userinfo
	hosts          []string
	path           string
	query          url.Values
	tls            tlsSettings
}

func split(storeURL string) (*address, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(storeURL), "://")
	if scheme = strings.ToLower(scheme); !found || !slices.Contains(Schemes(), scheme) {
		return nil, errors.New("it must begin with " + strings.Join(Schemes(), "://, ") + "://")
	}
	end := strings.IndexAny(rest+"/", "/?")
	hostsFrom := strings.LastIndexByte(rest, '@') + 1
	// The parser's own errors quote what may be part of a password.
	malformed := errors.New("it is malformed; percent-encode any of @ / ? # % ; in a password or a parameter")
	if hostsFrom > end || strings.Contains(rest, "#") {
		return nil, malformed
	}
	parsed, err := url.Parse("redis://" + rest[:hostsFrom] + "host" + rest[end:])
	if err != nil {
		return nil, malformed
	}
	a := &address{user: parsed.User, path: parsed.Path}
	a.scheme, a.layout, _ = strings.Cut(scheme, "+")
	if a.query, err = url.ParseQuery(parsed.RawQuery); err != nil {
		return nil, malformed
	}
	if _, has := a.user.Password(); !has && a.user.Username() != "" {
		a.user = url.UserPassword("", a.user.Username()) // as redis-cli reads it
	}
	return a, a.readHosts(rest[hostsFrom:end])
}

func (a *address) readHosts(list string) error {
	defaultPort := "6379"
	if a.layout == "sentinel" {
		defaultPort = "26379"
	}
	for host := range strings.SplitSeq(list, ",") {
		parsed, err := url.Parse("redis://" + host)
		if err != nil || parsed.Hostname() == "" {
			return errors.New("each server must be written as HOST or HOST:PORT")
		}
		port := cmp.Or(parsed.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return errors.New("a port must be from 1 to 65535")
		}
		host = net.JoinHostPort(parsed.Hostname(), port)
		// The driver parses this again, and its error would quote the password.
		if _, err := url.Parse((&url.URL{Scheme: "redis", Host: host}).String()); err != nil {
			return errors.New("an IPv6 address must be valid and in brackets, as in [::1]:6379")
		}
		a.hosts = append(a.hosts, host)
	}
	return nil
}

func (a *address) take(name string) string {
	defer a.query.Del(name)
	return a.query.Get(name)
}

func (a *address) suggest(name, value string) {
	if !a.query.Has(name) {
		a.query.Set(name, value)
	}
}

func setting[T bool | int | time.Duration](a *address, name, want string, parse func(string) (T, error), into *T) (err error) {
	switch len(a.query[name]) {
	case 0:
		return nil
	case 1:
		text := a.take(name)
		if *into, err = parse(text); err != nil {
			return fmt.Errorf("%s is %q; it must be %s", name, text, want)
		}
		return nil
	}
	return fmt.Errorf("%s is given more than once", name)
}

// driverURL writes what is left as go-redis reads it.
func (a *address) driverURL() string {
	for _, host := range a.hosts[1:] {
		a.query.Add("addr", host)
	}
	return (&url.URL{Scheme: a.scheme, User: a.user, Host: a.hosts[0], Path: a.path, RawQuery: a.query.Encode()}).String()
}

// Asking for maintenance notices costs each connection a round trip.
func noMaintenanceNotices() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (a *address) singleClient() (redis.UniversalClient, error) {
	if len(a.hosts) > 1 {
		return nil, errors.New("it names several servers; write redis+sentinel:// or redis+cluster://")
	}
	opts, err := redis.ParseURL(a.driverURL())
	if err != nil {
		return nil, err
	}
	opts.MaintNotificationsConfig = noMaintenanceNotices()
	a.tls.apply(opts.TLSConfig, false)
	return redis.NewClient(opts), nil
}

func (a *address) clusterClient() (redis.UniversalClient, error) {
	if db := strings.Trim(a.path, "/"); db != "" && db != "0" {
		return nil, errors.New("a Cluster has only database 0; leave out the path")
	}
	opts, err := redis.ParseClusterURL(a.driverURL())
	if err != nil {
		return nil, err
	}
	opts.MaintNotificationsConfig = noMaintenanceNotices()
	a.tls.apply(opts.TLSConfig, len(opts.Addrs) > 1)
	return redis.NewClusterClient(opts), nil
}

// sentinelClient gives the URL's user to the data servers, as the other schemes
// do; go-redis would give it to the Sentinels.
func (a *address) sentinelClient() (redis.UniversalClient, error) {
	master, db, _ := strings.Cut(strings.Trim(a.path, "/"), "/")
	if a.query.Has("master_name") {
		master, db = a.take("master_name"), strings.Trim(a.path, "/")
	}
	if master == "" {
		return nil, errors.New("it lacks the primary's name; write redis+sentinel://HOST:PORT/MASTER")
	}
	password, _ := a.user.Password()
	a.suggest("username", a.user.Username())
	a.suggest("password", password)
	a.path, a.user = "/"+db, url.UserPassword(a.take("sentinel-username"), a.take("sentinel-password"))
	opts, err := redis.ParseFailoverURL(a.driverURL())
	if err != nil {
		return nil, err
	}
	if opts.ReplicaOnly || opts.RouteByLatency || opts.RouteRandomly {
		return nil, errors.New("leases live on the primary; leave out replica_only, route_by_latency and route_randomly")
	}
	opts.MasterName = master
	a.tls.apply(opts.TLSConfig, true)
	return redis.NewFailoverClient(opts), nil
}
