package redisurl

import (
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/internal/testing/urlfuzz"
)

// FuzzURL stops short of making a client, which dials at once if the URL asks
// for idle connections.
func FuzzURL(f *testing.F) {
	urlfuzz.Run(f, "rediss://", func(url string) error {
		a, err := split(url)
		if err != nil {
			return err
		}
		if _, err := a.sift(); err != nil {
			return err
		}
		forDriver := a.driverURL()
		_, singleErr := redis.ParseURL(forDriver)
		_, clusterErr := redis.ParseClusterURL(forDriver)
		_, sentinelErr := redis.ParseFailoverURL(forDriver)
		return errors.Join(singleErr, clusterErr, sentinelErr)
	}, "cache:6379/0", "a:1,[::1]:2/main/3?read_timeout=1s&tls-server-name=x", "[fe80::1%25eth0]", "a%25b", "::")
}
