package zkconn

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	for url, want := range map[string]string{
		"zookeeper://a":                                     "[a:2181] /simba 15s digest  restricted=false tls=false",
		"zookeeper://a:1,b:2,[::1]/":                        "[a:1 b:2 [::1]:2181] /simba 15s digest  restricted=false tls=false",
		"zookeeper://a/x/y/?connection-timeout=2s&tls=true": "[a:2181] /x/y 2s digest  restricted=false tls=true",
		"zookeeper://u:p%2F@ss@a/x":                         "[a:2181] /x 15s digest u:p/@ss restricted=true tls=false",
		"zookeeper://a?auth.credentials=u:p@q&acl=open":     "[a:2181] /simba 15s digest u:p@q restricted=false tls=false",
		"zookeeper://?connect-string=a,b/app&root=/x":       "[a:2181 b:2181] /app/x 15s digest  restricted=false tls=false",
		"zookeeper://a?recovery-wait=0&keep-names=1h":       "[a:2181] /simba 15s digest  restricted=false tls=false",
		"zookeeper://a?root=/&tls.server-name=zk":           "[a:2181]  15s digest  restricted=false tls=true",
	} {
		c, err := ParseURL(url)
		servers, _ := c.servers()
		got := fmt.Sprintf("%v %s %v %s %s restricted=%t tls=%t", servers, c.RootPath(), c.ConnectionTimeout, c.AuthScheme, c.Credentials, c.Restricted(), c.TLS != nil)
		if err != nil || got != want {
			t.Errorf("%s:\n got %s, %v\nwant %s", url, got, err, want)
		}
	}
}

func TestBadURLsNameTheCauseAndNoPassword(t *testing.T) {
	for url, want := range map[string]string{
		"zookeeper:a":                            "must begin",
		"zookeeper://":                           "no server",
		"zookeeper://a,,b":                       "server 2",
		"zookeeper://a:70000":                    "port",
		"zookeeper://u:hunter":                   "HOST:PORT",
		"zookeeper://u:hunter/hunter@a":          "escaped",
		"zookeeper://a?sasl=true":                `"sasl"`,
		"zookeeper://u:hunter%zz@a":              "escaped",
		"zookeeper://hunter@a":                   "user:password",
		"zookeeper://a?auth.credentials=":        "empty",
		"zookeeper://a?auth.scheme=x509":         "auth.credentials",
		"zookeeper://a/x?root=/y":                "root is given twice",
		"zookeeper://a/x//y":                     "root",
		"zookeeper://a/x/../y":                   "root",
		"zookeeper://a/zookeeper":                "/zookeeper",
		"zookeeper://a?roots=/y":                 `unknown parameter "roots"`,
		"zookeeper://a?connection-timeout=15":    "connection-timeout",
		"zookeeper://a?acl=closed":               "auto, open or creator",
		"zookeeper://a?max-buffer=1MB":           "max-buffer",
		"zookeeper://a?recovery-wait=soon":       "recovery-wait",
		"zookeeper://a?recovery-wait=-1s":        "recovery-wait",
		"zookeeper://a?keep-names=1ms":           "keep-names",
		"zookeeper://a?tls=true&tls=false":       "tls is given twice",
		"zookeeper://a?tls=maybe":                "true or false",
		"zookeeper://a?tls=false&tls.ca-file=x":  "tls turns TLS off",
		"zookeeper://a?tls.cert-file=x":          "go together",
		"zookeeper://a?tls.ca-file=url_test.go":  "no PEM",
		"zookeeper://a?tls.ca-file=missing.file": "missing.file",
	} {
		_, err := ParseURL(url)
		if text := fmt.Sprint(err); err == nil || !strings.Contains(text, want) || strings.Contains(text, "hunter") {
			t.Errorf("%s: error %q should mention %q, and no password", url, text, want)
		}
	}
}
