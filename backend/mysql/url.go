package mysql

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/sqlstore"
)

func init() {
	for _, scheme := range []string{"mysql", "mariadb", "jdbc:mysql", "jdbc:mariadb"} {
		backend.Register(scheme, open)
	}
}

func open(location string) (backend.Owned, error) {
	config, cfg, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sqlstore.OwnPool(sql.OpenDB(connector))
	return sqlstore.Owned{Store: sqlstore.New(&ownPool{pool: newPool(db)}, newDialect(), cfg), Closer: db}, nil
}

func parseURL(location string) (config *driver.Config, cfg sqlstore.Config, err error) {
	parsed, params, err := sqlstore.ParseURL(location)
	if err != nil {
		return nil, cfg, err
	}
	database := strings.TrimPrefix(parsed.Path, "/")
	if database == "" || strings.Contains(parsed.Host, ",") {
		return nil, cfg, errors.New("it must name one host and a database, as in mysql://user:password@host:3306/database")
	}
	if cfg, err = sqlstore.TakeConfig(params); err != nil {
		return nil, cfg, err
	}
	if port := parsed.Port(); port != "" {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, cfg, errors.New("its port must be a number up to 65535")
		}
	}
	password, _ := parsed.User.Password()
	user, password := cmp.Or(take(params, "user"), parsed.User.Username()), cmp.Or(take(params, "password"), password)
	network, address := "tcp", net.JoinHostPort(cmp.Or(parsed.Hostname(), "localhost"), cmp.Or(parsed.Port(), "3306"))
	if socket := take(params, "socket"); socket != "" {
		network, address = "unix", socket
	}
	if err := translate(params); err != nil {
		return nil, cfg, err
	}
	if params.Has("strict") { // The driver panics at it.
		return nil, cfg, errors.New("the driver no longer has the parameter strict; set sql_mode on the server")
	}
	if config, err = driver.ParseDSN("/?" + params.Encode()); err != nil {
		return nil, cfg, err
	}
	// The driver would set these as server variables, where a misspelt one would pass for an outage.
	for key := range config.Params {
		return nil, cfg, fmt.Errorf("unknown parameter %q: there are the Go driver's, user, password, socket, create-schema and query-timeout", key)
	}
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = user, password, network, address, database
	if config.TLS != nil && !config.TLS.InsecureSkipVerify {
		config.TLS.ServerName = parsed.Hostname()
	}
	config.Params = map[string]string{"autocommit": "1"}
	config.Logger = &driver.NopLogger{} // Its errors are returned too.
	return config, cfg, nil
}

func take(params url.Values, key string) string {
	defer params.Del(key)
	return params.Get(key)
}

var (
	tlsModes = map[string]string{
		"disabled": "false", "preferred": "preferred", "required": "skip-verify", "verify_ca": "true", "verify_identity": "true",
		"disable": "false", "trust": "skip-verify", "verify-ca": "true", "verify-full": "true",
	}
	// These tune a JDBC driver, and change neither where nor how safely we connect.
	ignored = strings.Fields(`allowMultiQueries allowPublicKeyRetrieval autoReconnect autoReconnectForPools cachePrepStmts
		cacheResultSetMetadata cacheServerConfiguration characterEncoding characterSetResults connectionCollation
		connectionTimeZone createDatabaseIfNotExist elideSetAutoCommits failOverReadOnly forceConnectionTimeZoneToSession
		maintainTimeStats maxReconnects nullCatalogMeansCurrent prepStmtCacheSize prepStmtCacheSqlLimit rewriteBatchedStatements
		serverTimezone socketTimeout tcpKeepAlive tinyInt1isBit useAffectedRows useCursorFetch useJDBCCompliantTimezoneShift
		useLegacyDatetimeCode useLocalSessionState useServerPrepStmts useTimezone useUnicode zeroDateTimeBehavior`)
)

// translate turns JDBC's parameters into the Go driver's.
func translate(params url.Values) error {
	for _, key := range ignored {
		params.Del(key)
	}
	if millis := take(params, "connectTimeout"); millis != "" {
		if _, err := strconv.ParseUint(millis, 10, 32); err != nil {
			return fmt.Errorf("connectTimeout is %q: it must be a number of milliseconds", millis)
		}
		params.Set("timeout", millis+"ms")
	}
	mode, err := tlsMode(params)
	if !params.Has("tls") {
		params.Set("tls", mode)
	}
	return err
}

func tlsMode(params url.Values) (string, error) {
	asked := params.Has("useSSL")
	use, useErr := sqlstore.TakeBool(params, "useSSL", true)
	require, requireErr := sqlstore.TakeBool(params, "requireSSL", false)
	verify, verifyErr := sqlstore.TakeBool(params, "verifyServerCertificate", false)
	named := cmp.Or(take(params, "sslMode"), take(params, "ssl-mode"))
	mode, known := tlsModes[strings.ToLower(named)]
	switch {
	case known:
	case named != "":
		return "", fmt.Errorf("sslMode is %q: it must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", named)
	case !use:
		mode = "false"
	case verify:
		mode = "true"
	case asked || require:
		mode = "skip-verify"
	default:
		mode = "preferred"
	}
	return mode, errors.Join(useErr, requireErr, verifyErr)
}
