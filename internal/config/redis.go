package config

import (
	"cmp"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// redisAddress has the keys of which any one says where Redis is.
const redisAddress = "url host port sentinel.master sentinel.nodes cluster.nodes"

var unfollowedRedisKeys = redisKeys("masterreplica.nodes redisson.config redisson.file")

// springRedis takes the keys of Spring Boot 3 or those of 2. An application reads only
// one of the sets, and a file does not say which, so if it has both they must agree.
func (s *settings) springRedis() *location {
	s.refuseUnfollowed(unfollowedRedisKeys)
	var found []*location
	var origins []string
	for _, section := range []string{redis, bootTwoRedis} {
		if at := slices.IndexFunc(springKeys, func(key string) bool { return strings.HasPrefix(key, section) && s.text(key) != "" }); at >= 0 {
			found, origins = append(found, s.redisAt(section)), append(origins, s.merged[springKeys[at]].origin)
		}
	}
	if len(found) == 0 {
		return &location{settings: s}
	}
	if len(found) > 1 && found[0].url != found[1].url {
		s.failf("%s is for Spring Boot 3 and %s for Spring Boot 2, and the two sets of keys differ; remove the one that the application does not read",
			origins[0], origins[1])
	}
	return found[0]
}

// redisAt turns the keys of a section into a URL.
func (s *settings) redisAt(section string) *location {
	l := s.locationAt(section + "url")
	scheme := "redis"
	if s.boolean(section+"ssl.enabled", s.boolean(section+"ssl", false)) {
		scheme = "rediss"
	}
	if s.text(section+"ssl.bundle") != "" {
		s.failf("%sssl.bundle cannot be read here; set simba.store to a rediss:// URL with tls-ca-file", section)
	}
	database, _ := s.integer(section+"database", 0, math.MaxInt32)
	master, sentinels, cluster := s.text(section+"sentinel.master"), s.nodes(section+"sentinel.nodes"), s.nodes(section+"cluster.nodes")
	sentinel := master+sentinels != ""
	switch {
	case sentinel && cluster != "", l.url != "" && (sentinel || cluster != ""):
		s.failf("set only one of %surl, %[1]ssentinel and %[1]scluster", section)
	case sentinel && (master == "" || sentinels == ""):
		s.failf("%ssentinel needs both master and nodes", section)
	case sentinel:
		l.url = scheme + "+sentinel://" + s.redisUser(section) + sentinels + "/" + strconv.Itoa(database)
		l.set("master_name", section+"sentinel.master", master)
		l.set("sentinel-username", section+"sentinel.username", s.text(section+"sentinel.username"))
		l.set("sentinel-password", section+"sentinel.password", s.exact(section+"sentinel.password"))
	case cluster != "":
		l.url = scheme + "+cluster://" + s.redisUser(section) + cluster
	case l.url != "":
		l.completeRedisURL(section, scheme, database)
	default:
		port, _ := s.integer(section+"port", 1, math.MaxUint16)
		host := strings.Trim(cmp.Or(s.text(section+"host"), "localhost"), "[]")
		l.url = scheme + "://" + s.redisUser(section) + net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, 6379))) + "/" + strconv.Itoa(database)
	}
	return l
}

func (l *location) completeRedisURL(section, scheme string, database int) {
	own, rest, found := strings.Cut(l.url, "://")
	if !found {
		return // the backend says what is wrong with it
	}
	if strings.EqualFold(own, "redis") || strings.EqualFold(own, "valkey") {
		own = scheme
	}
	address, _, _ := strings.Cut(rest, "?")
	if _, path, _ := strings.Cut(address, "/"); path == "" && database != 0 {
		// A guess could put these nodes and the JVM's in different databases, each with a leader.
		l.settings.failf("%surl names no database, but %[1]sdatabase is %d; put the database in the URL", section, database)
	}
	if !strings.Contains(rest, "@") {
		rest = l.settings.redisUser(section) + rest
	}
	l.url = own + "://" + rest
}

func (s *settings) nodes(key string) string {
	return strings.Join(splitList(s.text(key)), ",")
}

func (s *settings) redisUser(section string) string {
	user, password := s.text(section+"username"), s.exact(section+"password")
	if user+password == "" {
		return ""
	}
	return url.UserPassword(user, password).String() + "@"
}
