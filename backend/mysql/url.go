package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
	"github.com/simba-go/simba/internal/store/storeurl"
)

func init() {
	// SQLAlchemy puts its driver after a plus. The last three are Rails's and Django's.
	for _, scheme := range []string{"mysql", "mariadb", "jdbc:mysql", "jdbc:mariadb", "mysql+", "mariadb+", "mysql2", "trilogy", "mysqlgis"} {
		backend.Register(scheme, open)
	}
}

type ownedStore struct {
	sqlstore.Owned
	backend.Description
}

func open(location string) (backend.Owned, error) {
	t, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	db := sqlstore.OpenOwnPool(connector{t.config})
	return ownedStore{sqlstore.Owned{Store: sqlstore.New(&ownPool{pool: newPool(db)}, newDialect(), t.settings), Closer: db}, t.Description}, nil
}

// target is what a connection string stands for.
type target struct {
	config   *driver.Config
	settings sqlstore.Config
	backend.Description
}

var rules = storeurl.Rules{
	Known: append(strings.Fields("user password socket sslMode useSSL"), sqlstore.Parameters...),
	Harmless: strings.Fields(`allowLoadLocalInfileInPath allowMultiQueries allowPublicKeyRetrieval allowUrlInLocalInfile
		autoReconnect binary_prefix cachePrepStmts characterEncoding sql_mode usePipelineAuth
		connection_limit connectionTimeZone createDatabaseIfNotExist databaseTerm nullCatalogMeansCurrent nullDatabaseMeansCurrent
		permitMysqlScheme pool_timeout rewriteBatchedStatements serverTimezone socketTimeout tinyInt1isBit useCatalogTerm
		createDatabaseIfNotExists disableMariaDbDriver foreign_key_checks sql_require_primary_key
		useHostsInPrivileges useInformationSchema useLegacyDatetimeCode useServerPrepStmts useUnicode zeroDateTimeBehavior`),
}

func parseURL(location string) (t target, err error) {
	u, socket, err := split(location)
	if err != nil {
		return t, err
	}
	params, database := u.Params, strings.TrimPrefix(u.Path, "/")
	host, port, hostErr := storeurl.SplitHost(u.Hosts)
	switch {
	case strings.Contains(u.Hosts, ","), strings.HasSuffix(u.Scheme, "+srv"):
		return t, errors.New("it must name one host and a database: a MySQL replica may take writes, so nodes that chose " +
			"among hosts could each hold the lock; name the primary, or a router in front of it")
	case database == "":
		return t, errors.New("it must name one host and a database, as in mysql://user:password@host:3306/database")
	}
	user, password, loginErr := storeurl.TakeLogin(u)
	t.settings, err = sqlstore.TakeConfig(params)
	if err = cmp.Or(hostErr, loginErr, err); err != nil {
		return t, err
	}
	security := takeTLS(params, strings.Contains(u.Scheme, "mariadb"))
	if t.config, err = takeDriverParameters(params); err != nil {
		return t, err
	}
	config := t.config
	config.User, config.Passwd, config.DBName = user, password, database
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(host, "localhost"), cmp.Or(port, "3306"))
	if _, named := storeurl.TakeAny(params, "socket", "unix_socket", "socketPath", "localSocket"); named+socket != "" {
		config.Net, config.Addr = "unix", strings.Trim(cmp.Or(named, socket), "()") // Prisma allows brackets.
	}
	config.Params = map[string]string{"autocommit": "1"}
	if err := applyTLS(config, security, cmp.Or(host, "localhost")); err != nil {
		return t, err
	}
	t.Store, t.Schema = "mysql://"+config.Addr+"/"+database, database
	t.Ignored, err = rules.Sift(u)
	return t, err
}

var (
	// dsnForm matches the Go driver's app:password@tcp(db:3306)/shop, as far as its parameters.
	dsnForm = regexp.MustCompile(`(?s)^([\w+]+://)?((?:.*@)?(?:tcp[46]?|unix)\([^()]*\)/[^?]*)(\?.*)?$`)
	// shortDSN matches it without the network, or without the address too.
	shortDSN = regexp.MustCompile(`(?s)^()(.*@(?:\([^()]*\))?/[^?]*)(\?.*)?$`)
	urlForm  = regexp.MustCompile(`^(?:jdbc:|[\w+]+:/)`)
)

// split reads a URL, or the Go driver's form. With a scheme before it, as migration tools write
// that, the user and the password are percent-encoded.
func split(location string) (u backend.URL, socket string, err error) {
	parts := dsnForm.FindStringSubmatch(location)
	if parts == nil && !urlForm.MatchString(location) {
		parts = shortDSN.FindStringSubmatch(location)
	}
	if parts == nil {
		u, err = backend.ParseURL(location)
		return u, "", err
	}
	dsn, err := driver.ParseDSN(parts[2])
	if err != nil {
		return u, "", errors.New("it is not as the Go driver takes it, which is USER:PASSWORD@tcp(HOST:PORT)/DATABASE")
	}
	hosts := dsn.Addr
	if dsn.Net == "unix" {
		hosts, socket = "", dsn.Addr
	}
	login := url.UserPassword(dsn.User, dsn.Passwd).String()
	if parts[1] != "" {
		login = strings.ReplaceAll(login, "%25", "%")
	}
	if strings.ContainsAny(hosts, "@/?#") {
		return u, "", errors.New("the address in tcp(…) must be HOST or HOST:PORT")
	}
	u, err = backend.ParseURL(cmp.Or(parts[1], "mysql://") + login + "@" + hosts + "/" + url.PathEscape(dsn.DBName) + parts[3])
	return u, socket, cmp.Or(err, storeurl.CheckParts(socket, dsn.User))
}

// takeDriverParameters lets the driver read those that it knows, and leaves the others. It would
// set them as variables of the server, whose refusal of one would pass for an outage.
func takeDriverParameters(params url.Values) (*driver.Config, error) {
	known := url.Values{}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		value := params[key][len(params[key])-1]
		// These are Rails's. The driver panics at the first, and its own timeout has a unit.
		if key == "strict" || key == "timeout" && storeurl.IsNumber(value) {
			continue
		}
		alone, err := driver.ParseDSN("/?" + driverQuery(url.Values{key: {value}}))
		if err != nil {
			return nil, storeurl.BadValue(key, value, "a value that the Go driver takes")
		}
		if len(alone.Params) == 0 {
			known.Set(key, storeurl.Take(params, key))
		}
	}
	if millis := storeurl.Take(params, "connectTimeout"); storeurl.IsNumber(millis) {
		known.Set("timeout", millis+"ms")
	} else if millis != "" {
		return nil, storeurl.BadValue("connectTimeout", millis, "a number of milliseconds")
	}
	config, err := driver.ParseDSN("/?" + driverQuery(known))
	if err != nil {
		return nil, fmt.Errorf("the Go driver does not take these parameters together: %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return config, nil
}

// driverQuery leaves commas alone, since the driver does not unescape a list of character sets.
func driverQuery(params url.Values) string { return strings.ReplaceAll(params.Encode(), "%2C", ",") }
