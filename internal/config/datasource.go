package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	driverProperty = hikari + "data-source-properties."
	// driverProperties choose the schema, the account or the security. They are handed on
	// as parameters of the URL.
	driverProperties = `currentSchema options targetServerType databaseTerm useCatalogTerm user password socketFactory
		ssl sslmode sslfactory sslrootcert sslcert sslkey sslpassword useSSL requireSSL verifyServerCertificate
		trustServerCertificate serverSslCert trustCertificateKeyStoreUrl clientCertificateKeyStoreUrl`
)

var (
	// datasourceURLs are the strongest first. The last is for a pool that the application binds itself.
	datasourceURLs = []string{hikari + "jdbc-url", datasource + "url", datasource + "jdbc-url"}

	// unfollowedDatasourceKeys are the beginnings of keys that lead to a database in other ways.
	unfollowedDatasourceKeys = slices.Concat(
		prefixed(datasource, `jndi-name xa.properties xa.data-source-class-name dynamic.datasource data-source-class-name catalog
			tomcat.url tomcat.default-catalog tomcat.init-sql tomcat.connection-properties tomcat.db-properties tomcat.data-source-jndi
			dbcp2.url dbcp2.default-catalog dbcp2.default-schema dbcp2.connection-init-sqls dbcp2.connection-properties
			druid.url druid.default-catalog druid.connection-init-sqls oracleucp.url`),
		prefixed(hikari, "data-source-class-name data-source-jndi"),
		prefixed(driverProperty, "url serverName portNumber databaseName host port dbname PGHOST PGPORT PGDBNAME service cloudSqlInstance"),
		prefixed("spring.", "shardingsphere.datasource cloud.gcp.sql.instance-connection-name"))
)

// otherDatasource finds a database that is not at one of [datasourceURLs], such as
// spring.datasource.primary.url.
func (s *settings) otherDatasource() (value, bool) {
	if v, found := s.firstOf(unfollowedDatasourceKeys); found {
		return v, true
	}
	return s.first(func(key string) bool {
		return strings.HasPrefix(key, squash(datasource)) && strings.HasSuffix(key, "url") && knownKeys[key] == ""
	})
}

// springDatasource gives the URL of the connections in the application's pool.
func (s *settings) springDatasource() *location {
	s.refuseUnfollowed(unfollowedDatasourceKeys)
	pool := s.text(datasource + "type")
	isHikari := pool == "" || strings.HasSuffix(pool, "HikariDataSource")
	// strongest is the first of some keys that is set, and that the pool reads.
	strongest := func(keys ...string) string {
		at := slices.IndexFunc(keys, func(key string) bool { return (isHikari || !strings.HasPrefix(key, hikari)) && s.exact(key) != "" })
		return keys[max(at, 0)]
	}
	l := s.locationAt(strongest(datasourceURLs...))
	switch own := s.text(datasource + "jdbc-url"); {
	case l.url == "":
		other, _ := s.otherDatasource()
		s.refuse(other)
		return l
	case own != "" && own != l.url:
		s.refuse(s.merged[datasource+"jdbc-url"])
	case !isHikari && s.text(datasource+"url") == "":
		s.refuse(s.merged[datasource+"type"])
	}
	if isHikari {
		l.checkInitSQL()
	}
	if kindOf(l.url) == sqliteDialect {
		l.url = strings.TrimPrefix(l.url, "jdbc:")
		return l
	}
	user, password := strongest(datasource+"username"), strongest(datasource+"password")
	if isHikari {
		user, password = strongest(hikari+"username", user, driverProperty+"user"), strongest(hikari+"password", password, driverProperty+"password")
		l.addDriverProperties()
		l.addSchema()
	}
	l.set("user", user, s.text(user))
	l.set("password", password, s.exact(password))
	return l
}

func (l *location) isPostgres() bool { return kindOf(l.url) == postgresDialect }

func (l *location) addDriverProperties() {
	for _, name := range strings.Fields(driverProperties) {
		v, _ := l.settings.raw(driverProperty + name)
		text := l.settings.text(driverProperty + name)
		if name == "sslmode" && !l.isPostgres() {
			name = "sslMode"
		}
		switch _, inURL := l.parameter(name); {
		case text == "" || name == "user" || name == "password":
		case !strings.HasSuffix(strings.TrimSuffix(v.origin, "]"), name) && (v.rank != fromEnvironment || name != strings.ToLower(name)):
			l.settings.failf("%s: a driver takes this only if it is spelt %s; put it in the URL", v.origin, name)
		case !inURL || !l.isPostgres(): // only PostgreSQL's driver lets the URL win
			l.replace(name, text)
		}
	}
}

// addSchema follows what the pool sets on each connection. PostgreSQL's driver ignores a
// catalog. MySQL's takes it for the database, or the schema if it is told to.
func (l *location) addSchema() {
	s := l.settings
	if l.isPostgres() {
		if schema := s.text(hikari + "schema"); schema != "" {
			l.replace("schema", schema) // which wins over a search path
		}
		return
	}
	key := hikari + "catalog"
	term, _ := l.parameter("databaseTerm")
	if mariaTerm, _ := l.parameter("useCatalogTerm"); strings.EqualFold(cmp.Or(term, mariaTerm), "schema") {
		key = hikari + "schema"
	}
	address, _, _ := l.parts()
	if database := s.text(key); database != "" && !strings.HasSuffix(address, "/"+url.PathEscape(database)) {
		s.failf("%s names another database than the URL; put it in the URL", s.merged[key].origin)
	}
}

var (
	plainStatement = regexp.MustCompile(`(?i)^\s*(select\s+\d+(\s+from\s+dual)?\s*|(set|pragma)\s[^(]*|)$`)
	movesElsewhere = regexp.MustCompile(`(?i)\b(search_path|schema|role|authorization)\b`)
)

// checkInitSQL lets through only statements that surely leave the connection where it is.
func (l *location) checkInitSQL() {
	const key = hikari + "connection-init-sql"
	for statement := range strings.SplitSeq(l.settings.text(key), ";") {
		if !plainStatement.MatchString(statement) || movesElsewhere.MatchString(statement) {
			l.settings.refuse(l.settings.merged[key])
		}
	}
}
