package redisurl

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// The layouts, besides "" for one server.
const (
	sentinel = "sentinel"
	cluster  = "cluster"
	unix     = "unix"
)

// Schemes lists the schemes that [Open] takes, for [backend.Register]. Those with a hyphen
// are Lettuce's, and "unix" is that of redis-py and go-redis.
func Schemes() []string {
	return []string{
		"redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster", "valkey", "valkeys",
		"redis+", "rediss+", "valkey+", "valkeys+", "redis-sentinel", "rediss-sentinel", "redis-socket", "unix",
	}
}

// address is a URL taken apart. Its parameters are removed as they are understood.
type address struct {
	backend.URL
	layout                         string
	hosts                          []string
	socket, master                 string
	db                             int
	user, password                 string
	sentinelUser, sentinelPassword string
	tls                            *storeurl.TLS
	secure                         bool
	forDriver                      url.Values
}

func (a *address) scheme() string {
	if a.secure {
		return "rediss"
	}
	return "redis"
}

func split(storeURL string) (*address, error) {
	storeURL, err := fromStackExchange(strings.TrimSpace(storeURL))
	if err != nil {
		return nil, err
	}
	u, err := backend.ParseURL(storeURL)
	if err != nil {
		return nil, err
	}
	a := &address{URL: u, forDriver: url.Values{}}
	for _, read := range []func() error{a.readScheme, a.readTLS, a.readLogin, a.readHosts, a.readMaster, a.readDatabase} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

var schemeParts = regexp.MustCompile(`^(?:(?:redis|valkey)(s?)(?:[+-](sentinel|cluster|unix|socket|ssl|tls))?|unix)$`)

func (a *address) readScheme() error {
	parts := schemeParts.FindStringSubmatch(a.Scheme)
	switch {
	case parts == nil:
		return errors.New("it must begin with redis://, redis+sentinel://, redis+cluster:// or redis+unix://, or for TLS with rediss")
	case parts[2] == "ssl", parts[2] == "tls":
		a.secure = true
	case parts[2] == "socket", a.Scheme == unix:
		a.layout = unix
	default:
		a.secure, a.layout = parts[1] != "", parts[2]
	}
	return nil
}

// verification has the words of redis-py's ssl_cert_reqs and Lettuce's verifyPeer. For a
// client, Python takes "optional" for "required".
var verification = map[string]storeurl.Mode{
	"none": storeurl.Unverified, "certnone": storeurl.Unverified, "ca": storeurl.VerifyCA, "full": storeurl.VerifyFull,
	"required": storeurl.Required, "certrequired": storeurl.Required, "optional": storeurl.Required, "certoptional": storeurl.Required,
}

func (a *address) readTLS() error {
	t := storeurl.TakeTLS(a.Params)
	if a.secure {
		t.Ask(storeurl.Required, "the scheme")
	}
	if key, on := t.TakeSwitch(a.Params, "ssl"); on {
		t.Ask(storeurl.Required, key)
	} else if key != "" {
		t.Ask(storeurl.Off, key)
	}
	t.TakeChoice(a.Params, "required or none", verification, "ssl_cert_reqs")
	t.TakeChoice(a.Params, "FULL, CA or NONE", verification, "verifyPeer")
	if key, on := t.TakeSwitch(a.Params, "skip_verify"); on {
		t.Ask(storeurl.Unverified, key)
	}
	// Unlike those of SQL, the clients of Redis verify all unless they are told not to.
	verified := storeurl.VerifyFull
	if key, on := t.TakeSwitch(a.Params, "ssl_check_hostname"); key != "" && !on {
		verified = storeurl.VerifyCA
	}
	if t.Asked() == storeurl.Required {
		t.Ask(verified, "the scheme")
	}
	mode, err := t.Mode()
	a.tls, a.secure = t, mode > storeurl.Off
	return err
}

func (a *address) readLogin() (err error) {
	if _, has := a.User.Password(); !has && !a.Params.Has("password") {
		a.User = url.UserPassword("", a.User.Username()) // redis-cli reads a lone word as the password.
	}
	if a.layout == sentinel {
		_, a.sentinelUser = storeurl.TakeAny(a.Params, "sentinel-username")
		_, a.sentinelPassword = storeurl.TakeAny(a.Params, "sentinel-password")
	}
	a.user, a.password, err = storeurl.TakeLogin(a.URL)
	return err
}

func (a *address) readHosts() error {
	if a.layout == unix {
		if a.Hosts != "" || a.Path == "" {
			return errors.New("it must have the socket's whole path, as in redis+unix:///run/redis.sock?db=0")
		}
		a.socket, a.Path, a.hosts = a.Path, "", []string{"localhost:6379"}
		return nil
	}
	defaultPort := "6379"
	if a.layout == sentinel {
		defaultPort = "26379"
	}
	for server := range strings.SplitSeq(a.Hosts, ",") {
		host, port, err := storeurl.SplitHost(server)
		if err != nil {
			return err
		}
		if port = cmp.Or(port, defaultPort); host == "" || strings.Trim(port, "0") == "" {
			return errors.New("each server needs a HOST, and its port must not be 0")
		}
		a.hosts = append(a.hosts, net.JoinHostPort(host, port))
	}
	if a.layout == "" && len(a.hosts) > 1 {
		return errors.New("it names several servers; write redis+sentinel:// or redis+cluster://")
	}
	return nil
}

// readMaster finds the primary's name where go-redis, Lettuce or we have it.
func (a *address) readMaster() error {
	if a.layout != sentinel {
		return nil
	}
	_, named := storeurl.TakeAny(a.Params, "master_name", "sentinelMasterId")
	if a.master, a.Fragment = cmp.Or(named, a.Fragment), ""; a.master == "" {
		a.master, a.Path, _ = strings.Cut(strings.Trim(a.Path, "/"), "/")
	}
	if a.master == "" {
		return errors.New("it lacks the primary's name; write redis+sentinel://HOST:PORT/MASTER")
	}
	return nil
}

// readDatabase lets a parameter win over the path, as redis-py, Lettuce and go-redis do.
// The last two spellings are Celery's and Symfony's.
func (a *address) readDatabase() (err error) {
	_, named := storeurl.TakeAny(a.Params, "db", "database", "defaultDatabase", "virtual_host", "dbindex")
	number := cmp.Or(named, strings.Trim(a.Path, "/"), "0")
	if !storeurl.IsNumber(number) {
		return errors.New("the database must be a number")
	}
	if a.db, err = strconv.Atoi(number); a.layout == cluster && a.db != 0 {
		return errors.New("a Cluster has only database 0; leave out the path")
	}
	return err
}

// fromStackExchange turns "cache:6380,password=…,ssl=True" into a URL, and leaves a URL as it is.
func fromStackExchange(text string) (string, error) {
	first, _, isList := strings.Cut(text, ",")
	if !isList || strings.ContainsAny(first, "/@") {
		return text, nil
	}
	var hosts, pairs []string
	scheme := "redis"
	for item := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		key, value, isOption := strings.Cut(strings.TrimSpace(item), "=")
		switch key = strings.ToLower(key); {
		case !isOption && len(pairs) > 0:
			return "", errors.New("its servers must come first, and no value may hold a comma")
		case !isOption:
			hosts = append(hosts, key)
			continue
		case key == "servicename":
			scheme, key = "redis+sentinel", "master_name"
		case key == "ssl" && strings.EqualFold(value, "true") && len(hosts) == 1 && !strings.Contains(hosts[0], ":"):
			hosts[0] += ":6380"
		}
		pairs = append(pairs, url.QueryEscape(key)+"="+url.QueryEscape(value))
	}
	return scheme + "://" + strings.Join(hosts, ",") + "?" + strings.Join(pairs, "&"), nil
}
