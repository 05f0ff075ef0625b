package redisurl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

func describe(target Target) string {
	text := fmt.Sprint(target.RouteBySlot, " ", target.WaitReplicas, " ", target.WaitTimeout, " ")
	switch client := target.Client.(type) {
	case *redis.ClusterClient:
		o := client.Options()
		text += fmt.Sprintf("%s:%s@%v", o.Username, o.Password, o.Addrs)
		if o.TLSConfig != nil {
			text += " tls=" + o.TLSConfig.ServerName
		}
	case *redis.Client:
		o := client.Options()
		text += fmt.Sprintf("%s:%s@%s/%d", o.Username, o.Password, o.Addr, o.DB)
		if o.TLSConfig != nil {
			text += " tls=" + o.TLSConfig.ServerName
		}
	}
	return text
}

func TestOpen(t *testing.T) {
	for url, want := range map[string]string{
		"redis://127.0.0.1":                     "false 0 1s :@127.0.0.1:6379/0",
		"REDIS://u:p%40%2F@[::1]:1/3":           "false 0 1s u:p@/@[::1]:1/3",
		"redis://word@localhost:1":              "false 0 1s :word@localhost:1/0",
		"rediss://localhost:1?pool_size=3":      "false 0 1s :@localhost:1/0 tls=localhost",
		"redis+cluster://u:p@localhost:1,[::1]": "true 0 1s u:p@[localhost:1 [::1]:6379]",
		"rediss+cluster://localhost:1":          "true 0 1s :@[localhost:1] tls=localhost",
		"rediss+cluster://localhost:1,[::1]:1":  "true 0 1s :@[localhost:1 [::1]:1] tls=",

		"redis://localhost:1?route-by-slot=true&wait-replicas=2&wait-timeout=9s": "true 2 9s :@localhost:1/0",
		"redis+sentinel://u:p@localhost:1,[::1]:1/main/2?sentinel-password=s":    "false 0 1s u:p@FailoverClient/2",
		"rediss+sentinel://localhost:1/2?master_name=main&password=p":            "false 0 1s :p@FailoverClient/2 tls=",
		"redis-sentinel://p@localhost:1,[::1]/2#main":                            "false 0 1s :p@FailoverClient/2",
		"redis-sentinel://localhost:1?sentinelMasterId=main&database=3":          "false 0 1s :@FailoverClient/3",
		"localhost:1,serviceName=main,defaultDatabase=4":                         "false 0 1s :@FailoverClient/4",
		"localhost,password=a+b/c=,ssl=True,abortConnect=False":                  "false 0 1s :a+b/c=@localhost:6380/0 tls=localhost",
		"valkeys://u:1#2?3@localhost:1/1?db=2":                                   "false 0 1s u:1#2?3@localhost:1/2 tls=localhost",
		"redis://localhost:1?tls=true&password=p@q#":                             "false 0 1s :p@q#@localhost:1/0 tls=localhost",
		"redis://localhost:1?dbindex=2&ssl=1":                                    "false 0 1s :@localhost:1/2 tls=localhost",
		"redis+unix://:p@/run/redis.sock?db=5":                                   "false 0 1s :p@/run/redis.sock/5",
	} {
		target, err := Open(url)
		if err != nil {
			t.Errorf("%s: %v", url, err)
			continue
		}
		if got := describe(target); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
		target.Client.Close()
	}
}

func TestBadURLsNameTheCauseAndNoPassword(t *testing.T) {
	for url, want := range map[string]string{
		"redis:localhost":                                       "SCHEME://",
		"redis://":                                              "HOST",
		"redis://:hunter2":                                      "HOST",
		"redis://u:hunter2@localhost:99999":                     "port",
		"redis://u:1/hunter2@localhost":                         "percent-encode",
		"redis://u:hunter2%zz@localhost":                        "percent-encode",
		"redis://localhost?wait-replicas=1;a=b":                 "percent-encode",
		"redis://u:hunter2@localhost/db":                        "database",
		"redis://localhost:1,localhost:2":                       "redis+cluster",
		"redis://localhost?wait_replicas=1":                     "wait_replicas",
		"redis://localhost?pass=hunter2":                        `"pass"`,
		"redis://localhost?keyPrefix=a":                         "keyPrefix",
		"redis://localhost?master_name=main":                    "master_name",
		"redis://localhost#main":                                "# after the host",
		"redis://localhost?pool_size=many":                      "pool_size",
		"redis+srv://localhost":                                 "must begin with",
		"redis+unix://run/redis.sock":                           "whole path",
		"rediss://localhost?tls=false":                          "contradict",
		"rediss://localhost?ssl_cert_reqs=maybe":                "required or none",
		"localhost:1,password=a,hunter2":                        "comma",
		"redis://localhost?wait-replicas=two":                   "whole number",
		"redis://localhost?wait-replicas=1&wait-replicas=0":     "more than once",
		"redis://localhost?recovery-wait=soon":                  "throwaway",
		"redis://localhost?keep-names=5":                        "duration",
		"redis://localhost?allow-eviction=maybe":                "true or false",
		"redis://localhost?wait-timeout=5":                      "duration",
		"rediss://localhost?tls-ca-file=absent.pem":             "absent.pem",
		"rediss://localhost?tls-ca-file=redisurl.go":            "no PEM",
		"rediss://localhost?tls-cert-file=redisurl.go":          "tls-key-file",
		"redis+cluster://localhost/1":                           "database 0",
		"redis+sentinel://u:hunter2@localhost":                  "MASTER",
		"redis+sentinel://localhost/main?route_randomly=true":   "primary",
		"redis+sentinel://localhost/main?route_by_latency=true": "primary",
		"redis+sentinel://localhost/main?replica_only=true":     "primary",
	} {
		if _, err := Open(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error with %q", url, err, want)
		}
	}
}
