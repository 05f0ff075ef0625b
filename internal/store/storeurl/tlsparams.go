package storeurl

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Simba's own parameters for TLS, besides "tls".
const (
	caFile     = "tls-ca-file"
	certFile   = "tls-cert-file"
	keyFile    = "tls-key-file"
	serverName = "tls-server-name"
)

// modes has the words of libpq, MySQL, MariaDB, node-postgres and the Go MySQL driver, squashed.
var modes = map[string]Mode{
	"false": Off, "0": Off, "off": Off, "disable": Off, "disabled": Off,
	"prefer": Preferred, "preferred": Preferred,
	"require": Required, "required": Required,
	"skipverify": Unverified, "noverify": Unverified, "trust": Unverified,
	"verifyca": VerifyCA,
	"true":     VerifyFull, "1": VerifyFull, "on": VerifyFull, "verifyfull": VerifyFull, "verifyidentity": VerifyFull,
	`{"rejectunauthorized":true}`: VerifyFull, `{"rejectunauthorized":false}`: Unverified,
}

// ParseMode returns Unsaid for a word that is no mode.
func ParseMode(word string) Mode { return modes[squash(strings.ReplaceAll(word, " ", ""))] }

// TakeTLS removes the parameters that every networked store has for TLS, and those by which
// other clients name the same files and the versions of the protocol.
func TakeTLS(params url.Values) *TLS {
	t := &TLS{err: RefuseRepeats(params, everyStore...)}
	t.TakeMode(params, "true or false, or else verify-ca or skip-verify", "tls")
	t.ca = takeText(params, caFile, "ssl-ca", "ssl_ca_certs", "sslrootcert", "serverSslCert")
	t.cert = takeText(params, certFile, "ssl-cert", "ssl_certfile")
	t.key = takeText(params, keyFile, "ssl-key", "ssl_keyfile")
	t.serverName = takeText(params, serverName, "sslHost")
	if t.cert.key == "sslcert" && t.key.key == "" && t.ca.key == "" {
		t.ca, t.cert = t.cert, parameter{} // Prisma names the server's certificate so.
	}
	for _, given := range []parameter{t.ca, t.cert, t.key, t.serverName} {
		// Messages quote these, so they must not be a key that was pasted in place of its file.
		if strings.ContainsAny(given.value, "\n\r") || strings.Contains(given.value, "-----") {
			t.fail(fmt.Errorf("%s must be a name, not the content of a file", given.key))
		}
	}
	t.TakeChoice(params, "strict or accept_invalid_certs", map[string]Mode{"strict": VerifyFull, "acceptinvalidcerts": Unverified}, "sslaccept")
	t.takeVersions(params)
	return t
}

// takeText also reads our own name with a dot after "tls", as ZooKeeper's URLs have it.
func takeText(params url.Values, own string, others ...string) parameter {
	key, value := TakeAny(params, others...)
	for _, spelling := range []string{strings.Replace(own, "-", ".", 1), own} {
		if params.Has(spelling) {
			key, value = spelling, Take(params, spelling)
		}
	}
	if value == "" {
		return parameter{}
	}
	return parameter{key, value}
}

// CANamedBy returns the parameter that names the CA file, or "".
func (t *TLS) CANamedBy() string { return t.ca.key }

// TakeMode reads a parameter whose value is a mode; want lists the usual ones.
func (t *TLS) TakeMode(params url.Values, want string, spellings ...string) {
	t.TakeChoice(params, want, modes, spellings...)
}

// TakeChoice is [TLS.TakeMode] for a parameter with words of its own, in lower case and without separators.
func (t *TLS) TakeChoice(params url.Values, want string, choices map[string]Mode, spellings ...string) {
	if key, value := TakeAny(params, spellings...); key != "" {
		mode, known := choices[squash(strings.ReplaceAll(value, " ", ""))]
		if !known {
			t.fail(BadValue(key, value, want))
		}
		t.Ask(mode, key)
	}
}

// TakeSwitch reads a parameter that is true or false. The key is empty if it is absent.
func (t *TLS) TakeSwitch(params url.Values, spellings ...string) (key string, on bool) {
	key, value := TakeAny(params, spellings...)
	on, err := strconv.ParseBool(strings.NewReplacer("yes", "true", "no", "false").Replace(strings.ToLower(value)))
	if key != "" && err != nil {
		t.fail(BadValue(key, value, "true or false"))
	}
	return key, on
}

var tlsVersion = regexp.MustCompile(`(?i)^\s*TLSv?1(?:\.?([0-3]))?\s*$`)

func (t *TLS) takeVersions(params url.Values) {
	t.minVersion, t.maxVersion = t.takeRange(params, "enabledTLSProtocols", "tlsVersions", "tls-version", "enabledSslProtocolSuites", "sslProtocols")
	lowest, _ := t.takeRange(params, "ssl_min_protocol_version")
	_, highest := t.takeRange(params, "ssl_max_protocol_version")
	t.minVersion, t.maxVersion = cmp.Or(lowest, t.minVersion), cmp.Or(highest, t.maxVersion)
}

func (t *TLS) takeRange(params url.Values, spellings ...string) (lowest, highest uint16) {
	key, list := TakeAny(params, spellings...)
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '|' }) {
		match := tlsVersion.FindStringSubmatch(name)
		if match == nil {
			t.fail(BadValue(key, list, "TLSv1.2, TLSv1.3 or both"))
			break
		}
		minor, _ := strconv.Atoi(match[1])
		version := tls.VersionTLS10 + uint16(minor)
		lowest, highest = min(cmp.Or(lowest, version), version), max(highest, version)
	}
	if highest != 0 && highest < tls.VersionTLS12 && !strings.Contains(key, "min") {
		t.fail(BadValue(key, list, "TLSv1.2 or later"))
	}
	return lowest, highest
}
