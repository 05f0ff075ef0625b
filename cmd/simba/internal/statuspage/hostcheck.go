package statuspage

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// checkHost keeps other sites that are open in a viewer's browser away from the page.
func checkHost(config Config, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		if !config.AnyHost && !isOurs(r.Host, config.Hosts) {
			http.Error(w, "The page is not served under this host name. Use localhost, or give simba serve --allow-host NAME.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isOurs defeats DNS rebinding, in which a site points a name of its own at our
// address. Nobody can do that with localhost or with an address.
func isOurs(hostAndPort string, allowed []string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(allowed, isHost)
}
