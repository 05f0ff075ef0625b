package mysql

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for rest, want := range map[string]string{
		"@db":                          "one host and a database",
		"@a,b/shop":                    "one host and a database",
		"@db:port/shop":                "HOST:PORT",
		"@db:99999/shop":               "port must be a number up to 65535",
		"@db/shop?parsetime=true":      `unknown parameter "parsetime"`,
		"@db/shop?strict=true":         "strict",
		"@db/shop?sslMode=perhaps":     `sslMode is "perhaps": it must be DISABLED`,
		"@db/shop?useSSL=perhaps":      `useSSL is "perhaps": it must be true or false`,
		"@db/shop?tls=perhaps":         "perhaps",
		"@db/shop?connectTimeout=soon": `connectTimeout is "soon": it must be a number of milliseconds`,
		"@db/shop?query-timeout=5":     `query-timeout is "5": it must be a duration`,
		"/more@db/shop":                "percent escape",
	} {
		_, err := backend.Open("mysql://app:s3cret" + rest)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v, want an error with %q and no password", rest, err, want)
		}
	}
}

func TestURLChoosesHowSafeTLSIs(t *testing.T) {
	for query, want := range map[string]string{
		"":                             "optional",
		"useSSL=false":                 "off",
		"sslMode=DISABLED":             "off",
		"useSSL=true":                  "required",
		"sslMode=REQUIRED":             "required",
		"tls=true":                     "verified for db",
		"sslMode=VERIFY_CA":            "verified for db",
		"verifyServerCertificate=true": "verified for db",
	} {
		config, _, err := parseURL("jdbc:mysql://db/shop?" + query)
		var got string
		switch {
		case err != nil:
			got = err.Error()
		case config.TLS == nil:
			got = "off"
		case config.AllowFallbackToPlaintext:
			got = "optional"
		case config.TLS.InsecureSkipVerify:
			got = "required"
		default:
			got = "verified for " + config.TLS.ServerName
		}
		if got != want {
			t.Errorf("with %q, TLS is %s, want %s", query, got, want)
		}
	}
}
