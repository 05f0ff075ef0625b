package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
	"github.com/simba-go/simba/internal/store/storeurl"
)

func init() {
	// SQLAlchemy puts its driver after a plus. The last three are Django's.
	for _, scheme := range []string{"postgres", "postgresql", "jdbc:postgresql", "postgres+", "postgresql+", "pgsql", "psql", "postgis"} {
		backend.Register(scheme, open)
	}
}

type ownedStore struct {
	store
	io.Closer
	backend.Description
}

func open(location string) (backend.Owned, error) {
	t, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	db := sqlstore.OpenOwnPool(newConnector(t.hosts))
	return ownedStore{newStore(sqlPool{db: db, own: true}, t.settings), db, t.Description}, nil
}

// target is what a connection string stands for.
type target struct {
	// hosts has a configuration for each server, in their order.
	hosts    []*pgx.ConnConfig
	settings settings
	backend.Description
}

var rules = storeurl.Rules{
	Known: append(strings.Fields("listen schema currentSchema search_path options host hostaddr port dbname user password "+
		"sslmode target_session_attrs channel_binding"), sqlstore.Parameters...),
	Harmless: strings.Fields(`allowPublicKeyRetrieval assumeMinServerVersion autosave binaryTransfer characterEncoding connection_limit
		createDatabaseIfNotExist defaultRowFetchSize
		fallback_application_name gssdelegation gsslib keepalives keepalives_count keepalives_idle keepalives_interval
		tcp_user_timeout xmlFactoryFactory jaasApplicationName jaasLogin kerberosServerName load_balance_hosts loggerLevel loginTimeout pgbouncer pool_timeout
		prepareThreshold preferQueryMode reWriteBatchedInserts serverTimezone socketTimeout sslcompression stringtype tcpKeepAlive useUnicode`),
}

// serverSettings are passed on. pgx would send every parameter that it does not know, and the
// server's refusal of one would pass for an outage.
var serverSettings = []string{
	"application_name", "client_encoding", "datestyle", "default_transaction_isolation", "idle_in_transaction_session_timeout",
	"lock_timeout", "options", "role", "search_path", "statement_timeout", "synchronous_commit", "timezone",
}

func parseURL(location string) (t target, err error) {
	parse := parseKeywords
	if scheme, _, found := strings.Cut(location, ":"); found && !strings.Contains(scheme, "=") {
		parse = parseURLForm
	}
	config, rest, err := parse(location)
	if err != nil {
		return t, err
	}
	params, listen := rest.Params, true
	maps.DeleteFunc(config.RuntimeParams, func(key, value string) bool {
		foreign := !slices.Contains(serverSettings, strings.ToLower(key))
		if foreign {
			params.Add(key, value)
		}
		return foreign
	})
	if key, value := "query_timeout", params.Get("query_timeout"); storeurl.IsNumber(value) {
		params.Del(key) // It is that of node-postgres, and no slip for ours.
		t.Ignored = append(t.Ignored, key)
	}
	t.settings.Config, err = sqlstore.TakeConfig(params)
	if err = cmp.Or(err, storeurl.TakeBool(params, "listen", &listen), t.takeSchema(config, params), refuseEncryptionByGSS(params)); err != nil {
		return t, err
	}
	t.settings.noListen = !listen
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "simba")
	if t.hosts, err = splitHosts(config, params); err != nil {
		return t, err
	}
	ignored, err := rules.Sift(rest)
	t.Store, t.Ignored = describe(t.hosts), append(t.Ignored, ignored...)
	return t, err
}

// parseKeywords reads "host=db user=app". Like [parseURLForm], it leaves what pgx does not
// know among the configuration's RuntimeParams.
func parseKeywords(text string) (*pgx.ConnConfig, backend.URL, error) {
	config, err := parseConfig(text)
	if err != nil {
		return nil, backend.URL{}, err
	}
	// With "user= password=x", the user is "password=x".
	if err := storeurl.CheckParts(slices.AppendSeq([]string{config.Host, config.User, config.Database}, maps.Values(config.RuntimeParams))...); err != nil {
		return nil, backend.URL{}, errors.New("a password seems to have run into another value: put spaces between keywords, and write an empty value as ''")
	}
	if addresses := config.RuntimeParams["hostaddr"]; addresses != "" {
		// pgx prepares no TLS for its default host, a socket. A later host= wins over this one.
		if config, err = parseConfig("host=" + addresses + " " + text); err != nil {
			return nil, backend.URL{}, err
		}
	}
	// pgx does not tell the order, so any name that it does not know may have followed a password.
	query := ""
	if strings.Contains(text, "password") {
		query = "password="
	}
	for key := range config.RuntimeParams {
		query += "&" + url.QueryEscape(key) + "="
	}
	rest, err := backend.ParseURL("postgres://?" + query)
	clear(rest.Params)
	return config, rest, err
}

// parseURLForm hands pgx the URL in libpq's words. What it keeps back stays among rest's parameters.
func parseURLForm(text string) (_ *pgx.ConnConfig, rest backend.URL, err error) {
	if rest, err = backend.ParseURL(standardise(text)); err != nil {
		return nil, rest, err
	}
	libpq, err := translate(&rest)
	if err != nil {
		return nil, rest, err
	}
	address := "postgres://" + strings.ReplaceAll(rest.Hosts, " ", "") + (&url.URL{Path: rest.Path}).EscapedPath()
	config, err := parseConfig(address + "?" + strings.NewReplacer("+", "%20").Replace(libpq.Encode()))
	return config, rest, err
}

// complaints turn pgx's words into the parameter that they are about.
var complaints = []struct{ words, parameter string }{
	{"keyword/value", "a keyword or a quote"}, {"sslcertmode", "sslcertmode"}, {"sslmode", "sslmode"}, {"CA ", "sslrootcert"},
	{"sslpassword", "sslpassword"}, {"decrypt", "sslpassword"}, {"configure TLS", "sslcert or sslkey"},
	{"connect_timeout", "connect_timeout"}, {"service", "service"}, {"target_session_attrs", "target_session_attrs"},
	{"protocol_version", "min_protocol_version or max_protocol_version"}, {"channel_binding", "channel_binding"},
	{"require_auth", "require_auth"}, {"port", "a port"}, {"cache_capacity", "a cache's capacity"}, {"exec_mode", "default_query_exec_mode"},
}

// parseConfig keeps pgx's errors to itself, since they quote the text and its values.
func parseConfig(text string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(text)
	complaint, failed := errors.AsType[*pgconn.ParseConfigError](err)
	if !failed {
		return config, err
	}
	complaint.ConnString = ""
	culprit := "a part of it"
	for _, known := range complaints {
		if strings.Contains(complaint.Error(), known.words) {
			culprit = known.parameter
			break
		}
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the file of %s cannot be read: %w", culprit, file.Err)
	}
	return nil, fmt.Errorf("%s is not as libpq takes it", culprit)
}

func refuseEncryptionByGSS(params url.Values) error {
	if key, mode := storeurl.TakeAny(params, "gssencmode"); key != "" && !slices.Contains([]string{"disable", "allow", "prefer"}, mode) {
		return storeurl.BadValue(key, mode, "disable or prefer, since there is no GSSAPI here")
	}
	return nil
}
