package config

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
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
	// unfollowed finds a key that configures it in a way that we refuse.
	unfollowed func(*settings) (value, bool)
}{
	{jdbcBackend, datasourceURLs, (*settings).otherDatasource},
	{redisBackend, redisKeys(redisAddress), func(s *settings) (value, bool) { return s.firstOf(unfollowedRedisKeys) }},
	{zookeeperBackend, []string{"simba.zookeeper.connect-string"}, func(*settings) (value, bool) { return value{}, false }},
}

// The SQL dialects.
const (
	postgresDialect = "postgresql"
	mysqlDialect    = "mysql"
	sqliteDialect   = "sqlite"
)

// kinds has the dialect or the backend for each beginning of a URL's scheme.
var kinds = map[string]string{
	"postg": postgresDialect, "pgsql": postgresDialect, "psql": postgresDialect,
	"mysql": mysqlDialect, "mariadb": mysqlDialect, "trilogy": mysqlDialect,
	"sqlite": sqliteDialect, "file": sqliteDialect, "local": sqliteDialect,
	"redis": redisBackend, "valkey": redisBackend, "unix": redisBackend,
	"zookeeper": zookeeperBackend, "zk": zookeeperBackend,
}

func kindOf(url string) string {
	for start, kind := range kinds {
		if strings.HasPrefix(strings.TrimPrefix(strings.ToLower(url), "jdbc:"), start) {
			return kind
		}
	}
	return ""
}

// notAURL matches the drivers' own forms: host=db, cache:6380,ssl=True and app@tcp(db)/shop.
var notAURL = regexp.MustCompile(`^[^/?]*(=|(tcp[46]?|unix)\()`)

// location is a store's URL that gains parameters.
type location struct {
	settings *settings
	url      string
	rank     rank
}

func (s *settings) locationAt(key string) *location {
	v, _ := s.raw(key)
	return &location{settings: s, url: s.text(key), rank: v.rank}
}

func (s *settings) storeURL() (string, error) {
	l, err := s.locate()
	if err != nil {
		return "", err
	}
	switch kind := kindOf(l.url); {
	case notAURL.MatchString(l.url):
		for _, key := range prefixed("simba.", "jdbc.query-timeout redis.wait-replicas redis.wait-timeout redis.route-by-slot") {
			if s.text(key) != "" {
				s.failf("%s needs the store as a URL, SCHEME://…", s.merged[key].origin)
			}
		}
	case kind == redisBackend:
		l.addRedisSettings()
	case kind == zookeeperBackend:
		l.addZooKeeperSettings()
	case kind != "":
		l.addSQLSettings(kind)
	}
	return l.url, nil
}

func (s *settings) locate() (*location, error) {
	if v, set := s.raw(storeKey); set {
		if l := s.locationAt(storeKey); l.url != "" {
			return l, nil
		}
		return nil, fmt.Errorf("%s %w", v.origin, ErrEmptyStore)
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
	return s.springDatasource(), nil
}

// refuseUnfollowed takes the beginnings of keys that could change the store.
func (s *settings) refuseUnfollowed(prefixes []string) {
	if v, found := s.firstOf(prefixes); found {
		s.refuse(v)
	}
}

func (s *settings) refuse(v value) {
	s.failf("%s could change the store, and is not followed here; name the store in simba.store or SIMBA_STORE", v.origin)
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
		other, configured := b.unfollowed(s)
		by := other.origin
		for _, key := range b.keys {
			if s.text(key) != "" {
				by, configured = key, true
				break
			}
			if v, set := s.raw(key); set {
				none = fmt.Errorf("%s %w", v.origin, ErrEmptyStore)
			}
		}
		if configured {
			names, described = append(names, b.name), append(described, b.name+" ("+by+")")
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

// beforeQuery is all before a URL's parameters. A password may have a ? in it.
var beforeQuery = regexp.MustCompile(`^([^/?]*//[^/?]*\?[^/=]*@)?[^?]*`)

// parts keeps apart the #MASTER that ends Lettuce's URL for Sentinel.
func (l *location) parts() (address, query, master string) {
	text := l.url
	if at := strings.LastIndexByte(text, '#'); at > strings.LastIndexAny(text, "@/") && strings.Contains(text, "-sentinel://") {
		text, master = text[:at], text[at:]
	}
	address = beforeQuery.FindString(text)
	return address, strings.TrimPrefix(text[len(address):], "?"), master
}

// set gives a parameter the text of a key. One that the URL has already stays,
// unless the key comes from a stronger source.
func (l *location) set(name, key, text string) {
	_, present := l.parameter(name)
	if v, _ := l.settings.raw(key); text != "" && (v.rank > l.rank || !present) {
		l.replace(name, text)
	}
}

// parameter gives the text of a parameter, still escaped.
func (l *location) parameter(name string) (text string, present bool) {
	_, query, _ := l.parts()
	_, text, present = strings.Cut("&"+query, "&"+name+"=")
	text, _, _ = strings.Cut(text, "&")
	return text, present
}

func (l *location) replace(name, text string) {
	address, query, master := l.parts()
	params := slices.DeleteFunc(strings.Split(query, "&"), func(param string) bool { return param == "" || strings.HasPrefix(param, name+"=") })
	l.url = address + "?" + strings.Join(append(params, name+"="+url.QueryEscape(text)), "&") + master
}

func (l *location) setDuration(section, name string) {
	if d, ok := l.settings.duration(section + name); ok {
		l.set(name, section+name, d.String())
	}
}

func (l *location) addSQLSettings(dialect string) {
	l.setDuration("simba.jdbc.", "query-timeout")
	named := l.settings.choice("simba.jdbc.dialect", "postgresql", "postgres", "mysql", "mariadb", "sqlite")
	if named != "" && kindOf(named) != dialect {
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
	address, _, _ := l.parts()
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
