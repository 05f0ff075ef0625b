package mysql

import (
	"crypto/tls"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/backend"
)

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for rest, want := range map[string]string{
		"@db":                         "one host and a database",
		"@a,b/shop":                   "one host and a database",
		"@db:port/shop":               "HOST:PORT",
		"@db:99999/shop":              "port must be a number up to 65535",
		"@db/shop?createSchema=false": "did you mean create-schema?",
		"@db/shop?trustCertificateKeyStoreUrl=file:a.jks": `"trustCertificateKeyStoreUrl"`,
		"@db/shop?cloudSqlInstance=a:b:c":                 `"cloudSqlInstance"`,
		"@db/shop?enabledTLSProtocols=TLSv1.1":            "TLSv1.2 or later",
		"@db/shop?ssl=Amazon+RDS":                         "ssl must be",
		"@db/shop?useUnicode=true&amp;useSSL=true":        "malformed",
		"@db/shop?useUnicode=true?useSSL=true":            "malformed",
		"@db/shop?sslMode=perhaps":                        `sslMode is "perhaps": it must be DISABLED`,
		"@db/shop?useSSL=perhaps":                         `useSSL is "perhaps": it must be true or false`,
		"@db/shop?tls=perhaps":                            "perhaps",
		"@db/shop?connectTimeout=soon":                    `connectTimeout is "soon": it must be a number of milliseconds`,
		"@db/shop?query-timeout=5":                        `query-timeout is "5": it must be a duration`,
		"/more@db/shop":                                   "percent escape",
	} {
		_, err := backend.Open("mysql://app:s3cret" + rest)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v, want an error with %q and no password", rest, err, want)
		}
	}
}

func TestTheGoDriversFormMayLeaveOutTheNetworkOrTheAddress(t *testing.T) {
	for dsn, want := range map[string]string{"app:a/b%@/shop": "127.0.0.1:3306", "app:a/b%@(db:1)/shop?charset=utf8": "db:1", "app:a/b%@tcp(db)/shop": "db:3306"} {
		if got, err := parseURL(dsn); err != nil || got.config.Addr != want || got.config.Passwd != "a/b%" || got.config.DBName != "shop" {
			t.Errorf("%s gave %+v and %v", dsn, got.config, err)
		}
	}
}

func TestURLChoosesHowSafeTLSIs(t *testing.T) {
	if err := driver.RegisterTLSConfig("registered", new(tls.Config)); err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"mysql://db/shop":                                           "optional",
		"mysql://db/shop?useSSL=false":                              "off",
		"mysql://db/shop?ssl_disabled=True":                         "off",
		"mysql://db/shop?tls=preferred":                             "optional",
		"mysql://db/shop?tls=true":                                  "verified for db",
		"mysql://db/shop?tls=registered":                            "verified for db",
		"mysql://db/shop?sslaccept=strict":                          "verified for db",
		"mysql://db/shop?ssl-mode=REQUIRED":                         "required",
		`mysql://db/shop?ssl={"rejectUnauthorized":false}`:          "required",
		"app@tcp(db)/shop?tls=skip-verify":                          "required",
		"jdbc:mysql://db/shop?sslMode=DISABLED":                     "off",
		"jdbc:mysql://db/shop?useSSL=true":                          "optional",
		"jdbc:mysql://db/shop?useSSL=true&requireSSL=true":          "required",
		"jdbc:mysql://db/shop?useSSL=false&sslMode=VERIFY_IDENTITY": "verified for db",
		"jdbc:mysql://db/shop?sslMode=VERIFY_CA":                    "verified for any name",
		"jdbc:mysql://db/shop?verifyServerCertificate=true":         "verified for any name",
		"jdbc:mariadb://db/shop?useSSL=true":                        "verified for db",
		"jdbc:mariadb://db/shop?sslMode=trust":                      "required",
	} {
		parsed, err := parseURL(url)
		config := parsed.config
		var got string
		switch {
		case err != nil:
			got = err.Error()
		case config.TLS == nil:
			got = "off"
		case config.AllowFallbackToPlaintext:
			got = "optional"
		case config.TLS.VerifyConnection != nil:
			got = "verified for any name"
		case config.TLS.InsecureSkipVerify:
			got = "required"
		default:
			got = "verified for " + config.TLS.ServerName
		}
		if got != want {
			t.Errorf("with %q, TLS is %s, want %s", url, got, want)
		}
	}
}
