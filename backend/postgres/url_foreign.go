package postgres

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// jdbcServer tells //HOST, or aws://HOST of Amazon's driver, from a database's name alone.
var jdbcServer = regexp.MustCompile(`^(?:[a-z-]+:)?//`)

// standardise mends what other clients write otherwise than [backend.ParseURL] reads it.
func standardise(text string) string {
	if rest, isJDBC := strings.CutPrefix(text, "jdbc:postgresql:"); isJDBC {
		if !jdbcServer.MatchString(rest) {
			return "jdbc:postgresql://localhost/" + strings.TrimPrefix(rest, "/")
		}
		return text
	}
	if scheme, _, _ := strings.Cut(text, ":"); strings.Contains(scheme, "+") {
		return text
	}
	return strings.ReplaceAll(text, "+", "%2B") // Unlike pgjdbc and SQLAlchemy, libpq reads no plus as a space.
}

// libpqKeys are read by pgx. Other clients write some in another case, as in connectTimeout.
var libpqKeys = strings.Fields(`application_name channel_binding connect_timeout database dbname host krbspn krbsrvname
	max_protocol_version min_protocol_version passfile port require_auth service servicefile sslcertmode sslnegotiation
	sslpassword sslrootcert sslsni target_session_attrs default_query_exec_mode description_cache_capacity statement_cache_capacity`)

// translate moves into libpq's parameters those of u's that pgx reads, or sends to the server.
func translate(u *backend.URL) (libpq url.Values, err error) {
	params, libpq := u.Params, url.Values{}
	user, password, err := storeurl.TakeLogin(*u)
	if err = cmp.Or(err, translateServerType(params), translateTLS(params, libpq), translateHosts(u)); err != nil {
		return nil, err
	}
	set := func(key, value string) {
		if value != "" {
			libpq.Set(key, value)
		}
	}
	set("user", user)
	set("password", password)
	// Many encoders write the space after -c as a plus, which no server would take.
	set("options", plusForSpace.ReplaceAllString(storeurl.Take(params, "options"), " -c "))
	for _, key := range libpqKeys {
		_, value := storeurl.TakeAny(params, key)
		set(key, value)
	}
	for key := range params {
		if slices.Contains(serverSettings, strings.ToLower(key)) {
			set(key, storeurl.Take(params, key))
		}
	}
	return libpq, nil
}

var plusForSpace = regexp.MustCompile(`(?:^|\+)-c\+`)

// translateHosts reads SQLAlchemy's host=a:1&host=b:2, and lets hostaddr stand in for a missing host.
func translateHosts(u *backend.URL) error {
	switch hosts := u.Params["host"]; {
	case strings.Contains(u.Scheme, "+") && (len(hosts) > 1 || hostWithPort.MatchString(u.Params.Get("host"))):
		listed, err := backend.ParseURL("postgres://" + strings.Join(hosts, ","))
		u.Hosts = listed.Hosts
		u.Params.Del("host")
		return err
	case u.Hosts == "" && len(hosts) == 0 && u.Params.Has("hostaddr"):
		u.Params.Set("host", u.Params.Get("hostaddr"))
	}
	return nil
}

var hostWithPort = regexp.MustCompile(`^[\w.-]+:\d+$`)

func translateServerType(params url.Values) error {
	switch key, value := storeurl.TakeAny(params, "targetServerType"); value {
	case "", "any", "preferPrimary":
	case "primary", "master":
		params.Set("target_session_attrs", "read-write")
	default:
		return storeurl.BadValue(key, value, "primary, preferPrimary or any, since leases live on the primary")
	}
	return nil
}

var libpqModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

// translateTLS reads the parameters that stand for sslmode. A mode that libpq lacks, it leaves
// among params as "sslmode".
func translateTLS(params, libpq url.Values) error {
	_, mode := storeurl.TakeAny(params, "sslmode")
	given := mode != ""
	if key, value := storeurl.TakeAny(params, "ssl"); key != "" && !given {
		switch asked := storeurl.ParseMode(cmp.Or(value, "true")); {
		case slices.Contains(libpqModes, value), asked > storeurl.Off:
			mode = cmp.Or(value, "true")
		case asked == storeurl.Unsaid:
			return storeurl.BadValue(key, value, "true, false or a value of sslmode")
		}
	}
	// This is MySQL's, and often copied. pgjdbc ignores it, which misleads only if it asks for TLS.
	if strings.EqualFold(params.Get("useSSL"), "false") {
		params.Del("useSSL")
	}
	if storeurl.Take(params, "requiressl") == "1" {
		mode = cmp.Or(mode, "require")
	}
	switch key, factory := storeurl.TakeAny(params, "sslfactory"); strings.TrimPrefix(factory, "org.postgresql.ssl.") {
	case "", "LibPQFactory", "jdbc4.LibPQFactory", "DefaultJavaSSLFactory":
	case "NonValidatingFactory":
		if given && storeurl.ParseMode(mode) >= storeurl.VerifyCA {
			return errors.New("sslmode and " + key + " contradict each other about TLS; leave one out")
		}
		if storeurl.ParseMode(mode) >= storeurl.Required {
			mode = "no-verify"
		}
	default:
		return errors.New(key + " names Java code, which cannot run here; name the files with tls-ca-file, tls-cert-file and tls-key-file")
	}
	if slices.Contains(libpqModes, mode) {
		libpq.Set("sslmode", mode)
	} else if mode != "" {
		libpq.Set("sslmode", "prefer") // Or PGSSLMODE would have a say.
		params.Set("sslmode", mode)
	}
	// Without a key, sslcert is Prisma's name for the CA file.
	if params.Has("sslkey") || os.Getenv("PGSSLKEY") != "" {
		for _, key := range []string{"sslcert", "sslkey"} {
			if params.Has(key) {
				libpq.Set(key, storeurl.Take(params, key))
			}
		}
	}
	return nil
}
