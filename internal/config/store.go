package config

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The values of simba.backend.
const (
	jdbcBackend      = "jdbc"
	redisBackend     = "redis"
	zookeeperBackend = "zookeeper"
)

// backends has, for each backend, the keys of which any one configures it.
var backends = []struct {
	name string
	keys []string
}{
	{jdbcBackend, []string{datasource + "url"}},
	{redisBackend, prefixed(redis, "url host port sentinel.master sentinel.nodes cluster.nodes")},
	{zookeeperBackend, []string{"simba.zookeeper.connect-string"}},
}

var dialects = map[string]string{
	"postgres": "postgresql", "postgresql": "postgresql", "mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite", "local": "sqlite",
}

// location is a store's URL that gains parameters.
type location struct {
	settings *settings
	url      string
	rank     rank
}

func (s *settings) locationAt(key string) *location {
	v, _ := s.raw(key)
	return &location{settings: s, url: s.text(key), rank: v.Rank}
}

func (s *settings) storeURL() (string, error) {
	l, err := s.locate()
	if err != nil {
		return "", err
	}
	switch scheme := l.scheme(); {
	case dialects[scheme] != "":
		l.addSQLSettings(dialects[scheme])
	case strings.HasPrefix(scheme, redisBackend):
		l.addRedisSettings()
	case scheme == zookeeperBackend:
		l.addZooKeeperSettings()
	}
	return l.url, nil
}

func (s *settings) locate() (*location, error) {
	if v, set := s.raw(storeKey); set {
		if l := s.locationAt(storeKey); l.url != "" {
			return l, nil
		}
		return nil, fmt.Errorf("%s %w", v.Origin, ErrEmptyStore)
	}
	switch name, err := s.chooseBackend(); {
	case err != nil:
		return nil, err
	case name == redisBackend:
		return s.springRedis(), nil
	case name == zookeeperBackend:
		l := &location{settings: s, url: "zookeeper://"}
		l.set("connect-string", "simba.zookeeper.connect-string", s.text("simba.zookeeper.connect-string"))
		return l, nil
	}
	l := s.locationAt(datasource + "url")
	if l.scheme() == "sqlite" {
		l.url = strings.TrimPrefix(l.url, "jdbc:")
		return l, nil
	}
	l.set("user", datasource+"username", s.text(datasource+"username"))
	l.set("password", datasource+"password", s.exact(datasource+"password"))
	return l, nil
}

func (s *settings) chooseBackend() (string, error) {
	wanted := s.choice("simba.backend", jdbcBackend, redisBackend, zookeeperBackend)
	var names, described []string
	none := fmt.Errorf("%w: set simba.store (SIMBA_STORE), spring.datasource.url, spring.data.redis.host or simba.zookeeper.connect-string", ErrNoStore)
	for _, b := range backends {
		if wanted != "" && b.name != wanted {
			continue
		}
		if !s.boolean("simba."+b.name+".enabled", true) {
			if b.name == wanted {
				return "", fmt.Errorf("simba.backend is %s, but simba.%[1]s.enabled is false", wanted)
			}
			continue
		}
		if b.name == wanted {
			none = fmt.Errorf("simba.backend is %s, but none of its keys is set: %s", wanted, strings.Join(b.keys, ", "))
		}
		for _, key := range b.keys {
			if s.text(key) != "" {
				names, described = append(names, b.name), append(described, b.name+" ("+key+")")
				break
			}
			if v, set := s.raw(key); set {
				none = fmt.Errorf("%s %w", v.Origin, ErrEmptyStore)
			}
		}
	}
	switch len(names) {
	case 0:
		return "", none
	case 1:
		return names[0], nil
	}
	return "", fmt.Errorf("several backends are configured, %s: choose one with simba.backend", strings.Join(described, " and "))
}

func (l *location) scheme() string {
	rest := strings.TrimPrefix(strings.ToLower(l.url), "jdbc:")
	return rest[:strings.IndexAny(rest+":", ":?")]
}

// set gives a parameter the text of a key. One that the URL has already stays,
// unless the key comes from a stronger source.
func (l *location) set(name, key, text string) {
	if text == "" {
		return
	}
	address, query, _ := strings.Cut(l.url, "?")
	params := strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	same := func(param string) bool { return strings.HasPrefix(param, name+"=") }
	if v, _ := l.settings.raw(key); v.Rank <= l.rank && slices.ContainsFunc(params, same) {
		return
	}
	l.url = address + "?" + strings.Join(append(slices.DeleteFunc(params, same), name+"="+url.QueryEscape(text)), "&")
}

func (l *location) setDuration(section, name string) {
	if d, ok := l.settings.duration(section + name); ok {
		l.set(name, section+name, d.String())
	}
}

func (l *location) addSQLSettings(dialect string) {
	l.setDuration("simba.jdbc.", "query-timeout")
	named := l.settings.choice("simba.jdbc.dialect", "postgresql", "postgres", "mysql", "mariadb", "sqlite")
	if named != "" && dialects[named] != dialect {
		l.settings.failf("simba.jdbc.dialect is %s, but the store's URL is for %s", named, dialect)
	}
}

func (l *location) addRedisSettings() {
	const section = "simba.redis."
	if n, ok := l.settings.integer(section+"wait-replicas", 0, math.MaxInt32); ok {
		l.set("wait-replicas", section+"wait-replicas", strconv.Itoa(n))
	}
	l.setDuration(section, "wait-timeout")
	if b, ok := l.settings.optionalBoolean(section + "route-by-slot"); ok {
		l.set("route-by-slot", section+"route-by-slot", strconv.FormatBool(b))
	}
}

func (l *location) addZooKeeperSettings() {
	const section = "simba.zookeeper."
	s := l.settings
	address, _, _ := strings.Cut(l.url, "?")
	_, address, _ = strings.Cut(address, "://")
	servers, root, _ := strings.Cut(address, "/")
	if root == "" {
		l.set("root", section+"root", s.text(section+"root"))
	}
	if !strings.Contains(servers, "@") {
		l.set("auth.credentials", section+"auth.credentials", s.exact(section+"auth.credentials"))
	}
	l.setDuration(section, "connection-timeout")
	l.set("auth.scheme", section+"auth.scheme", s.text(section+"auth.scheme"))
	l.set("acl", section+"acl", s.choice(section+"acl", "auto", "open", "creator"))
}
