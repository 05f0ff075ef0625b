package mysql

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/internal/store/storeurl"
)

// takeTLS reads the parameters of all clients for TLS. A value of tls that is no mode it leaves
// for the driver, with which a program may have registered that name.
func takeTLS(params url.Values, mariaDB bool) *storeurl.TLS {
	if name := params.Get("tls"); name != "" && storeurl.ParseMode(name) == storeurl.Unsaid {
		params.Del("tls")
		defer params.Set("tls", name)
	}
	t := storeurl.TakeTLS(params)
	t.TakeMode(params, "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", "sslMode")
	t.TakeMode(params, "true or false", "ssl")
	// Python's drivers
	if key, on := t.TakeSwitch(params, "ssl_disabled"); on {
		t.Ask(storeurl.Off, key)
	}
	if key, on := t.TakeSwitch(params, "ssl_verify_cert"); on {
		t.Ask(storeurl.VerifyCA, key)
	}
	if key, on := t.TakeSwitch(params, "ssl_verify_identity", "ssl_check_hostname"); on {
		t.Ask(storeurl.VerifyFull, key)
	}
	takeOldJDBC(t, params, mariaDB)
	// For MySQL's own clients, a CA file alone asks for no check of the name.
	if key := t.CANamedBy(); strings.HasPrefix(key, "ssl") && key != "sslcert" {
		t.Default(storeurl.VerifyCA, key)
	}
	return t
}

// takeOldJDBC reads the switches that came before sslMode, and yield to it. Connector/J and
// MariaDB's connector disagree on what useSSL=true means.
func takeOldJDBC(t *storeurl.TLS, params url.Values, mariaDB bool) {
	useKey, use := t.TakeSwitch(params, "useSSL")
	requireKey, require := t.TakeSwitch(params, "requireSSL")
	verifyKey, verify := t.TakeSwitch(params, "verifyServerCertificate")
	trustKey, trust := t.TakeSwitch(params, "trustServerCertificate")
	anyNameKey, anyName := t.TakeSwitch(params, "disableSslHostnameVerification")
	switch {
	case useKey != "" && !use:
		t.Default(storeurl.Off, useKey)
	case use && (trust || mariaDB && verifyKey != "" && !verify):
		t.Default(storeurl.Unverified, cmp.Or(trustKey, verifyKey))
	case use && anyName:
		t.Default(storeurl.VerifyCA, anyNameKey)
	case use && mariaDB:
		t.Default(storeurl.VerifyFull, useKey)
	case verify:
		t.Default(storeurl.VerifyCA, verifyKey)
	case require:
		t.Default(storeurl.Required, requireKey)
	case use:
		t.Default(storeurl.Preferred, useKey)
	}
}

func applyTLS(config *driver.Config, t *storeurl.TLS, host string) (err error) {
	if config.TLS != nil {
		t.Ask(storeurl.Required, "tls") // It is a registered one.
	}
	mode, err := t.Mode()
	switch {
	case err != nil, mode == storeurl.Off:
		return err
	case config.TLS == nil:
		config.TLS = &tls.Config{InsecureSkipVerify: true, ServerName: host}
	case config.TLS.ServerName == "127.0.0.1":
		config.TLS.ServerName = host // The driver has put in its default.
	}
	config.AllowFallbackToPlaintext = config.AllowFallbackToPlaintext || mode <= storeurl.Preferred
	return t.Apply(config.TLS)
}
