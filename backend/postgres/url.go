package postgres

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/sqlstore"
)

func init() {
	for _, scheme := range []string{"postgres", "postgresql", "jdbc:postgresql"} {
		backend.Register(scheme, open)
	}
}

type ownedStore struct {
	store
	io.Closer
}

func open(location string) (backend.Owned, error) {
	config, s, err := parseURL(location)
	if err != nil {
		return nil, err
	}
	db := sqlstore.OwnPool(stdlib.OpenDB(*config))
	return ownedStore{newStore(sqlPool{db: db, own: true}, s), db}, nil
}

func parseURL(location string) (config *pgx.ConnConfig, s settings, err error) {
	// A list of hosts is more than package url can parse, so pgx gets that part as it is.
	address, query, _ := strings.Cut(strings.TrimPrefix(location, "jdbc:"), "?")
	if !strings.HasPrefix(location, "jdbc:") {
		query = strings.ReplaceAll(query, "+", "%2B") // To libpq a plus is no space.
	}
	_, params, err := sqlstore.ParseURL(hostList.ReplaceAllString(address, "${1}host") + "?" + query)
	if err != nil {
		return nil, s, err
	}
	if s.Config, err = sqlstore.TakeConfig(params); err != nil {
		return nil, s, err
	}
	listen, err := sqlstore.TakeBool(params, "listen", true)
	if err != nil {
		return nil, s, err
	}
	s.noListen = !listen
	translate(params)
	if !params.Has("target_session_attrs") && (strings.Contains(hostList.FindString(address), ",") || strings.Contains(params.Get("host"), ",")) {
		params.Set("target_session_attrs", "read-write")
	}
	config, err = pgx.ParseConfig(address + "?" + strings.ReplaceAll(params.Encode(), "+", "%20"))
	if err != nil {
		// pgx quotes the URL, with passwords hidden less thoroughly than ours.
		text := err.Error()
		return nil, s, errors.New(strings.TrimPrefix(text[strings.LastIndex(text, "`")+1:], ": "))
	}
	for key := range config.RuntimeParams {
		if !slices.Contains(serverSettings, strings.ToLower(key)) {
			return nil, s, fmt.Errorf("unknown parameter %q: there are libpq's, create-schema, query-timeout and listen; "+
				"pass a server setting as options=-cNAME%%3DVALUE", key)
		}
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "simba"
	}
	return config, s, nil
}

var (
	hostList = regexp.MustCompile(`^(\w+://(?:[^/]*@)?)[^/@]*`)

	// pgx sends any parameter that it does not know to the server, where a
	// misspelt one would pass for an outage.
	serverSettings = []string{
		"application_name", "client_encoding", "datestyle", "default_transaction_isolation", "idle_in_transaction_session_timeout",
		"lock_timeout", "options", "role", "search_path", "statement_timeout", "synchronous_commit", "timezone",
	}
	jdbcNames = map[string]string{
		"ApplicationName": "application_name", "currentSchema": "search_path", "connectTimeout": "connect_timeout",
		"channelBinding": "channel_binding", "sslNegotiation": "sslnegotiation",
	}
	// These tune another client, and change neither where nor how safely we connect.
	ignored = strings.Fields(`assumeMinServerVersion autosave binaryTransfer cancelSignalTimeout characterEncoding charSet
		defaultRowFetchSize hostRecheckSeconds loadBalanceHosts loggerLevel loginTimeout logServerErrorDetail preferQueryMode
		preparedStatementCacheQueries preparedStatementCacheSizeMiB prepareThreshold reWriteBatchedInserts serverTimezone
		socketTimeout stringtype targetServerType tcpKeepAlive tcpNoDelay useUnicode
		fallback_application_name keepalives keepalives_count keepalives_idle keepalives_interval load_balance_hosts tcp_user_timeout
		pool_health_check_period pool_max_conn_idle_time pool_max_conn_lifetime pool_max_conns pool_min_conns`)
)

// translate turns the parameters of JDBC and of other clients into pgx's.
func translate(params url.Values) {
	for jdbc, libpq := range jdbcNames {
		if params.Has(jdbc) {
			params.Set(libpq, params.Get(jdbc))
			params.Del(jdbc)
		}
	}
	if params.Has("ssl") && params.Get("ssl") != "false" && !params.Has("sslmode") {
		params.Set("sslmode", "verify-full")
	}
	params.Del("ssl")
	for _, key := range ignored {
		params.Del(key)
	}
}
