package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for rest, want := range map[string]string{
		"@db/shop?sslmod=disable":     `unknown parameter "sslmod"`,
		"@db/shop?sslmode=perhaps":    "sslmode",
		"@db:port/shop":               "port",
		"@a:5432,b:99999/shop":        "port",
		"@db/shop?listen=sometimes":   `listen is "sometimes": it must be true or false`,
		"@db/shop?create-schema=":     `create-schema is "": it must be true or false`,
		"@db/shop?query-timeout=5":    `query-timeout is "5": it must be a duration`,
		"@db/shop?query-timeout=-1s":  `query-timeout is "-1s"`,
		"@db/shop?application_name=%": "parameters are malformed",
		"/more@db/shop":               "percent escape",
		"#more@db/shop":               "percent escape",
		"%zz@db/shop":                 "percent escape",
	} {
		_, err := backend.Open("postgres://app:s3cret" + rest)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v, want an error with %q and no password", rest, err, want)
		}
	}
}

func TestURLSetsOptions(t *testing.T) {
	config, s, err := parseURL("jdbc:postgresql://db/shop?user=app&password=a+b&currentSchema=x&ssl=true&listen=false&create-schema=false&query-timeout=2s")
	if err != nil {
		t.Fatal(err)
	}
	if !s.noListen || !s.KeepSchema || s.QueryTimeout != 2*time.Second {
		t.Errorf("the settings are %+v", s)
	}
	if config.Password != "a b" || config.RuntimeParams["search_path"] != "x" || config.TLSConfig.ServerName != "db" || config.TLSConfig.InsecureSkipVerify {
		t.Errorf("the connection's settings are %+v", config.Config)
	}
}

func TestSeveralHostsMustWriteUnlessTheURLSaysOtherwise(t *testing.T) {
	for url, mustWrite := range map[string]bool{
		"postgres://a:1,[::1]:2/shop?sslmode=disable":                      true,
		"jdbc:postgresql://a:1,b:2/shop?sslmode=disable":                   true,
		"postgres:///shop?host=a,b&port=1,2&sslmode=disable":               true,
		"postgres://a:1,b:2/shop?sslmode=disable&target_session_attrs=any": false,
	} {
		config, _, err := parseURL(url)
		if err != nil {
			t.Errorf("%s: %v", url, err)
		} else if config.Port != 1 || len(config.Fallbacks) != 1 || config.Fallbacks[0].Port != 2 || (config.ValidateConnect != nil) != mustWrite {
			t.Errorf("%s gave %+v", url, config.Config)
		}
	}
}
