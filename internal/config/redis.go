package config

import (
	"cmp"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// springRedis turns spring.data.redis.* into a URL.
func (s *settings) springRedis() *location {
	l := s.locationAt(redis + "url")
	scheme := "redis"
	if s.boolean(redis+"ssl.enabled", s.boolean(redis+"ssl", false)) {
		scheme = "rediss"
	}
	if s.text(redis+"ssl.bundle") != "" {
		s.failf("%sssl.bundle cannot be read here; set simba.store to a rediss:// URL with tls-ca-file", redis)
	}
	database, _ := s.integer(redis+"database", 0, math.MaxInt32)
	master, sentinels, cluster := s.text(redis+"sentinel.master"), s.nodes("sentinel"), s.nodes("cluster")
	sentinel := master+sentinels != ""
	switch {
	case sentinel && cluster != "", l.url != "" && (sentinel || cluster != ""):
		s.failf("set only one of %surl, %[1]ssentinel and %[1]scluster", redis)
	case sentinel && (master == "" || sentinels == ""):
		s.failf("%ssentinel needs both master and nodes", redis)
	case sentinel:
		l.url = scheme + "+sentinel://" + s.redisUser() + sentinels + "/" + strconv.Itoa(database)
		l.set("master_name", redis+"sentinel.master", master)
		l.set("sentinel-username", redis+"sentinel.username", s.text(redis+"sentinel.username"))
		l.set("sentinel-password", redis+"sentinel.password", s.exact(redis+"sentinel.password"))
	case cluster != "":
		l.url = scheme + "+cluster://" + s.redisUser() + cluster
	case l.url != "":
		l.completeRedisURL(scheme, database)
	default:
		port, _ := s.integer(redis+"port", 1, math.MaxUint16)
		host := strings.Trim(cmp.Or(s.text(redis+"host"), "localhost"), "[]")
		l.url = scheme + "://" + s.redisUser() + net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, 6379))) + "/" + strconv.Itoa(database)
	}
	return l
}

func (l *location) completeRedisURL(scheme string, database int) {
	own, rest, found := strings.Cut(l.url, "://")
	if !found {
		return // the backend says what is wrong with it
	}
	if strings.EqualFold(own, "redis") {
		own = scheme
	}
	address, _, _ := strings.Cut(rest, "?")
	if _, path, _ := strings.Cut(address, "/"); path == "" && database != 0 {
		// A guess could put these nodes and the JVM's in different databases, each with a leader.
		l.settings.failf("%surl names no database, but %[1]sdatabase is %d; put the database in the URL", redis, database)
	}
	if !strings.Contains(rest, "@") {
		rest = l.settings.redisUser() + rest
	}
	l.url = own + "://" + rest
}

func (s *settings) nodes(layout string) string {
	return strings.Join(splitList(s.text(redis+layout+".nodes")), ",")
}

func (s *settings) redisUser() string {
	user, password := s.text(redis+"username"), s.exact(redis+"password")
	if user+password == "" {
		return ""
	}
	return url.UserPassword(user, password).String() + "@"
}
