// Package redisurl turns a store URL into a go-redis client and the backend's settings.
package redisurl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
	"github.com/simba-go/simba/internal/store/redissentinel"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// Target is what a URL stands for.
type Target struct {
	// Client has not called the store yet. It is a *redis.ClusterClient for a
	// Cluster, and otherwise a *redis.Client. The caller closes it.
	Client       redis.UniversalClient
	RouteBySlot  bool
	WaitReplicas int
	WaitTimeout  time.Duration
	// RecoveryWait and KeepNames are nil unless they are given.
	RecoveryWait, KeepNames *time.Duration
	AllowEviction           bool
	// Failover is what Client was made from, if the URL names Sentinels.
	Failover *redis.FailoverOptions
	backend.Description
}

// Open reads a URL. Its errors quote no password.
func Open(storeURL string) (Target, error) {
	a, err := split(storeURL)
	if err != nil {
		return Target{}, err
	}
	target := Target{
		RouteBySlot: a.layout == cluster, WaitTimeout: time.Second,
		RecoveryWait: a.duration(recovery.WaitParameter), KeepNames: a.duration(names.KeepParameter),
	}
	err = cmp.Or(
		storeurl.TakeBool(a.Params, "route-by-slot", &target.RouteBySlot),
		storeurl.TakeAs(a.Params, "wait-replicas", "a whole number", strconv.Atoi, &target.WaitReplicas),
		storeurl.TakeAs(a.Params, "wait-timeout", "a duration such as 500ms", time.ParseDuration, &target.WaitTimeout),
		storeurl.TakeCommon(a.Params, new(recovery.Wait), new(names.Retention)),
		storeurl.TakeBool(a.Params, "allow-eviction", &target.AllowEviction),
	)
	if err == nil {
		target.Description, err = a.sift()
	}
	if err != nil {
		return Target{}, err
	}

	// RESP2 is quicker: with RESP3 the driver looks for pushed messages around every call.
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
	case sentinel:
		if target.Failover, err = a.failoverOptions(); err == nil {
			target.Client = redissentinel.NewClient(target.Failover)
		}
	case cluster:
		target.Client, err = a.clusterClient()
	default:
		target.Client, err = a.singleClient()
	}
	return target, err
}

var rules = storeurl.Rules{
	Known:    strings.Fields("route-by-slot wait-replicas wait-timeout allow-eviction sentinel-username sentinel-password db password"),
	Harmless: strings.Fields("abortConnect allowAdmin decode_responses family"),
}

// sift moves the parameters that go-redis knows into a.forDriver, and judges the others.
func (a *address) sift() (d backend.Description, err error) {
	for _, key := range slices.Sorted(maps.Keys(a.Params)) {
		// The driver has no list of its parameters, and its errors quote values.
		switch err := a.tryOnDriver(url.Values{key: a.Params[key]}); {
		case err == nil:
			a.forDriver[key] = a.Params[key]
			a.Params.Del(key)
		case !strings.Contains(err.Error(), "unexpected option"):
			return d, storeurl.BadValue(key, a.Params.Get(key), "a value that go-redis takes")
		}
	}
	d.Store = a.scheme() + strings.TrimSuffix("+"+a.layout, "+") + "://" + cmp.Or(a.socket, strings.Join(a.hosts, ","))
	d.Store += strings.TrimSuffix("/"+a.master, "/") + "/" + strconv.Itoa(a.db)
	d.Ignored, err = rules.Sift(a.URL)
	return d, err
}

func (a *address) tryOnDriver(params url.Values) (err error) {
	switch text := a.scheme() + "://host?" + params.Encode(); a.layout {
	case sentinel:
		_, err = redis.ParseFailoverURL(text)
	case cluster:
		_, err = redis.ParseClusterURL(text)
	default:
		_, err = redis.ParseURL(text)
	}
	return err
}

// applyTLS completes the driver's configuration, which is nil without TLS. The driver
// checks every server's certificate against the first host's name; with ownNames, each
// is checked against the name that was dialled.
func (a *address) applyTLS(config *tls.Config, ownNames bool) error {
	if config == nil {
		return nil
	}
	if ownNames {
		config.ServerName = ""
	}
	return a.tls.Apply(config)
}

// suggest sets a parameter of the driver, unless the URL does.
func (a *address) suggest(name, value string) {
	if !a.forDriver.Has(name) {
		a.forDriver.Set(name, value)
	}
}

// duration is nil for a parameter that is absent or bad. [storeurl.TakeCommon] reports a bad one.
func (a *address) duration(key string) *time.Duration {
	if d, err := time.ParseDuration(a.Params.Get(key)); err == nil {
		return &d
	}
	return nil
}

// driverURL has the servers and the driver's parameters, and no password for its errors to quote.
func (a *address) driverURL() string {
	for _, host := range a.hosts[1:] {
		a.forDriver.Add("addr", host)
	}
	return (&url.URL{Scheme: a.scheme(), Host: a.hosts[0], RawQuery: a.forDriver.Encode()}).String()
}

// Asking for maintenance notices costs each connection a round trip.
func noMaintenanceNotices() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (a *address) singleClient() (redis.UniversalClient, error) {
	opts, err := redis.ParseURL(a.driverURL())
	if err != nil {
		return nil, err
	}
	opts.Username, opts.Password, opts.DB = a.user, a.password, a.db
	if a.socket != "" {
		opts.Network, opts.Addr = "unix", a.socket
	}
	opts.MaintNotificationsConfig = noMaintenanceNotices()
	if err := a.applyTLS(opts.TLSConfig, false); err != nil {
		return nil, err
	}
	return redis.NewClient(opts), nil
}

func (a *address) clusterClient() (redis.UniversalClient, error) {
	opts, err := redis.ParseClusterURL(a.driverURL())
	if err != nil {
		return nil, err
	}
	opts.Username, opts.Password = a.user, a.password
	opts.MaintNotificationsConfig = noMaintenanceNotices()
	if err := a.applyTLS(opts.TLSConfig, len(opts.Addrs) > 1); err != nil {
		return nil, err
	}
	return redis.NewClusterClient(opts), nil
}

// failoverOptions gives the URL's user to the data servers, as the other schemes
// do; go-redis would give it to the Sentinels.
func (a *address) failoverOptions() (*redis.FailoverOptions, error) {
	opts, err := redis.ParseFailoverURL(a.driverURL())
	if err != nil {
		return nil, err
	}
	if opts.ReplicaOnly || opts.RouteByLatency || opts.RouteRandomly {
		return nil, errors.New("leases live on the primary; leave out replica_only, route_by_latency and route_randomly")
	}
	opts.MasterName, opts.Username, opts.Password, opts.DB = a.master, a.user, a.password, a.db
	opts.SentinelUsername, opts.SentinelPassword = a.sentinelUser, a.sentinelPassword
	return opts, a.applyTLS(opts.TLSConfig, true)
}
