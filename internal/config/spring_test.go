package config

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fileHeader = regexp.MustCompile(`(?m)^== (.*)\n`)
	shorthand  = strings.NewReplacer(
		"URL", "spring.datasource.url", "PG/", "jdbc:postgresql://h/", "MY/", "jdbc:mysql://h/", "HIKARI", "spring.datasource.hikari",
		"ON:", "spring.config.activate.on-profile:", "ON=", "spring.config.activate.on-profile=", "IMPORT", "spring.config.import",
		"ACTIVE", "spring.profiles.active", "PROFILES", "spring.profiles")
)

// loadTree writes files, each under a line "== PATH", and loads the first. Without such a
// line it is application.yml. The working directory is the tree's "cwd".
func loadTree(t *testing.T, files string, environ ...string) (*Config, error) {
	t.Helper()
	if files = shorthand.Replace(files); !strings.HasPrefix(files, "== ") {
		files = "== application.yml\n" + files
	}
	root := t.TempDir()
	files = strings.ReplaceAll(files, "ROOT", root) + "\n== cwd/.keep\n"
	headers, texts := fileHeader.FindAllStringSubmatch(files, -1), fileHeader.Split(files, -1)[1:]
	for i, header := range headers {
		path := filepath.Join(root, header[1])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(texts[i]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(root, "cwd"))
	for i := range environ {
		environ[i] = strings.ReplaceAll(environ[i], "ROOT", root)
	}
	return Load(Sources{File: filepath.Join(root, headers[0][1]), Environ: environ})
}

// A storeCase is files, variables with spaces between them, and the store's URL or a piece of the error.
type storeCase struct{ files, environ, want string }

func (c storeCase) run(t *testing.T) (string, error) {
	t.Helper()
	loaded, err := loadTree(t, c.files, strings.Fields(c.environ)...)
	if err != nil {
		return "", err
	}
	return loaded.StoreURL()
}

func wantStores(t *testing.T, cases []storeCase) {
	t.Helper()
	for _, c := range cases {
		if got, err := c.run(t); got != shorthand.Replace(c.want) {
			t.Errorf("%s\nwith %q: got %q, %v; want %s", c.files, c.environ, got, err, c.want)
		}
	}
}

func wantRefusals(t *testing.T, cases []storeCase) {
	t.Helper()
	for _, c := range cases {
		got, err := c.run(t)
		if err == nil || errors.Is(err, ErrNoStore) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\nwith %q: got %q, %v; want an error with %q and no password", c.files, c.environ, got, err, c.want)
		}
	}
}

const (
	dev    = "URL: PG/dev\n"
	inProd = "\n---\nON: prod\nURL: PG/shop\n"
)

func TestProfiles(t *testing.T) {
	const onKubernetes = dev + "---\nspring.config.activate.on-cloud-platform: kubernetes\nURL: PG/shop"
	wantStores(t, []storeCase{
		{dev + inProd, "", "PG/dev"},
		{dev + "ACTIVE: [eu, prod]" + inProd, "", "PG/shop"},
		{dev + "ACTIVE: eu , prod" + inProd, "", "PG/shop"},
		{dev + "ACTIVE: ${STAGE:prod}" + inProd, "", "PG/shop"},
		{dev + "ACTIVE: ${STAGE:prod}" + inProd, "STAGE=test", "PG/dev"},
		{dev + "ACTIVE: prod" + inProd, "SPRING_PROFILES_ACTIVE=", "PG/dev"},
		{dev + "ACTIVE: [a, prod]\n---\nACTIVE: [b]" + inProd, "", "PG/dev"},
		{dev + inProd + "---\nACTIVE: prod", "", "PG/shop"},
		{dev + inProd, "SPRING_PROFILES_ACTIVE=prod", "PG/shop"},
		{dev + inProd, "spring.profiles.active=prod", "PG/shop"},
		{dev + inProd, "SPRING_PROFILES_ACTIVE_0=eu SPRING_PROFILES_ACTIVE_1=prod", "PG/shop"},
		{dev + inProd, `SPRING_PROFILES_ACTIVE=eu SPRING_APPLICATION_JSON={"spring":{"profiles.active":"prod"}}`, "PG/shop"},
		{dev + inProd, "SPRING_PROFILES_ACTIVE=prod JAVA_OPTS=-Dspring.profiles.active=prod", "PG/shop"},
		{dev + "PROFILES.include: prod" + inProd, "SPRING_PROFILES_ACTIVE=eu SPRING_PROFILES_INCLUDE=us", "PG/shop"},
		{dev + inProd, "SPRING_PROFILES_INCLUDE=prod", "PG/shop"},
		{dev + "PROFILES.default: prod" + inProd, "", "PG/shop"},
		{dev + "PROFILES: {default: prod, include: eu}" + inProd, "", "PG/dev"},
		{dev + "PROFILES.group.default: prod" + inProd, "", "PG/shop"},
		{dev + "PROFILES: {active: live, group: {live: [eu], eu: 'live,prod'}}" + inProd, "", "PG/shop"},
		{dev + "PROFILES: {active: eu1, group: {eu-1: prod, eu1: test}}" + inProd, "", "PG/dev"},
		{dev + "ACTIVE: live" + inProd, "SPRING_PROFILES_GROUP_LIVE=prod", "PG/shop"},
		{dev + "---\nON: default\nURL: PG/shop", "", "PG/shop"},
		{dev + "---\nON: [a, prod]\nURL: PG/shop", "SPRING_PROFILES_ACTIVE=prod", "PG/shop"},
		{dev + "---\nON: ${WHEN}\nURL: PG/shop", "WHEN=default", "PG/shop"},
		{dev + "---\nPROFILES: prod\nURL: PG/shop\n---\nPROFILES: test\nURL: PG/test", "SPRING_PROFILES_ACTIVE=prod", "PG/shop"},
		{dev + "---\nON: a & b | c\nlogging.level.root: debug", "", "PG/dev"},
		{"URL: PG/${db}\ndb: dev\n---\nON: prod\ndb: shop", "SPRING_PROFILES_ACTIVE=prod", "PG/shop"},
		{"URL: PG/${db.${STAGE:prod}:dev}\ndb.prod: shop", "", "PG/shop"},
		{"URL: PG/${db.short-name:dev}", "DB_SHORTNAME=shop", "PG/shop"},
		{"== application.properties\nACTIVE=prod\nPROFILES.group.prod=proddb\nURL=PG/dev\n#--- \nON=proddb\nURL=PG/shop\n!---\nON=x\nURL=PG/x", "", "PG/shop"},
		{onKubernetes, "", "PG/dev"},
		{onKubernetes, "KUBERNETES_SERVICE_HOST=h KUBERNETES_SERVICE_PORT=443", "PG/shop"},
		{onKubernetes, "SPRING_MAIN_CLOUDPLATFORM=KUBERNETES", "PG/shop"},
		{onKubernetes + "\nON: prod", "SPRING_MAIN_CLOUD_PLATFORM=kubernetes", "PG/dev"},
		{dev + "---\nspring.config.activate.on-cloud-platform: heroku\nACTIVE: prod" + inProd, "DYNO=web.1", "PG/shop"},
	})
	wantRefusals(t, []storeCase{
		{dev + "---\nON: a & b | c\nURL: PG/shop", "", "parentheses"},
		{"URL: PG/${db}\n---\nON: (a\ndb: shop", "", "on-profile"},
		{dev + "---\nON: !prod\nURL: PG/shop", "", "in quotes"},
		{dev + "---\nspring.config.activate.on-cloud-platform: k8s\nURL: PG/shop", "", "on-cloud-platform"},
		{dev + "ACTIVE: '@profile@'" + inProd, "", "not the name of a profile"},
		{dev + "ACTIVE: ${STAGE}" + inProd, "", "${STAGE} is not set"},
		{dev + "ACTIVE: live\n---\nPROFILES: live\nPROFILES.include: prod" + inProd, "", "spring.profiles.include is in a profile's own document"},
		{dev + "== application-default.yml\nACTIVE: prod", "", "application-default.yml:1: spring.profiles.active"},
		{"ACTIVE: a,b\n---\nPROFILES: b\nURL: PG/b\n---\nPROFILES: a\nURL: PG/a", "", "only since Spring Boot 2.4"},
		{dev + inProd, "JAVA_TOOL_OPTIONS=-Dspring.profiles.active=prod", "JAVA_TOOL_OPTIONS: -Dspring.profiles.active"},
		{dev, "JAVA_OPTS=-Dspring.datasource.password=hunter2", "SPRING_DATASOURCE_PASSWORD"},
		{dev, "SPRING_APPLICATION_JSON={hunter2", "SPRING_APPLICATION_JSON"},
		{"== application.properties\nURL=PG/dev\n# production\n#---\nON=prod\nURL=PG/shop", "", "line 3: for Spring, #--- right below a comment"},
	})
}

func TestProfileExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		"prod & cloud": "PG/dev", "prod&eu": "PG/shop", "dev | eu": "PG/shop", "dev | test": "PG/dev", "!prod": "PG/dev", "!dev & !test": "PG/shop",
		"prod & (us | eu)": "PG/shop", "!(prod & eu)": "PG/dev", "(dev & eu) | (prod & !us)": "PG/shop", "dev, !test": "PG/shop",
	} {
		wantStores(t, []storeCase{{dev + "---\nON: '" + expression + "'\nURL: PG/shop", "SPRING_PROFILES_ACTIVE=prod,eu", want}})
	}
}

func TestFilesBesideTheGivenOne(t *testing.T) {
	const ab = "== application-a.yml\nURL: PG/a\n== application-b.yml\nURL: PG/b\n"
	wantStores(t, []storeCase{
		{dev + ab, "", "PG/dev"},
		{dev + ab, "SPRING_PROFILES_ACTIVE=a,b", "PG/b"},
		{dev + ab, "SPRING_PROFILES_ACTIVE=b,a", "PG/a"},
		{dev + "PROFILES: {active: a, include: b}\n" + ab, "", "PG/a"},
		{dev + "PROFILES: {active: a, group.a: b}\n" + ab, "", "PG/b"},
		{dev + ab, "SPRING_PROFILES_ACTIVE=a SPRING_DATASOURCE_URL=jdbc:postgresql://h/env", "PG/env"},
		{dev + inProd + "== application-prod.properties\nURL=PG/file", "SPRING_PROFILES_ACTIVE=prod", "PG/file"},
		{dev + "== application-default.yaml\nURL: PG/shop", "", "PG/shop"},
		{dev + "== application-a.yml\nON: b\nURL: PG/shop", "SPRING_PROFILES_ACTIVE=a", "PG/dev"},
		{dev + "== application.properties\nURL=PG/shop\n== application.yaml\nURL: PG/x", "", "PG/shop"},
		{dev + "== application.yaml\nURL: PG/x", "", "PG/dev"},
		{dev + "== config/application.yml\nURL: PG/shop", "", "PG/shop"},
		{dev + "== config/db/application.yml\nURL: PG/shop\n== config/..data/application.yml\n[", "", "PG/shop"},
		{dev + ab + "== config/application.yml\nURL: PG/x\nACTIVE: a", "", "PG/a"},
		{"== config/application.yml\n" + dev + "== application.yml\nACTIVE: a\n" + ab, "", "PG/a"},
		{"== src/main/resources/application.yml\n" + dev + "== src/main/resources/config/x/application.yml\nURL: PG/x", "", "PG/dev"},
		{"== application-b.yml\nURL: PG/b\n== application.yml\n" + dev + "ACTIVE: dev\nHIKARI.schema: s", "", "PG/b?schema=s"},
		{"== application-b.yml\nURL: PG/b", "SPRING_PROFILES_ACTIVE=a", "PG/b"},
		{"== agent.yaml\n" + dev + "== agent.properties\nURL=PG/x\n== application.yml\nURL: PG/x", "", "PG/dev"},
		{"== agent.json\n{}\n== agent-a.json\n{\"URL\": \"PG/a\"}", "SPRING_PROFILES_ACTIVE=a", "PG/a"},
		{"== shop.yml\n" + dev + "== shop.properties\nURL=PG/shop", "SPRING_CONFIG_NAME=shop", "PG/shop"},
		{dev + "== etc/application.yml\nURL: PG/shop", "SPRING_CONFIG_ADDITIONAL_LOCATION=ROOT/etc/", "PG/shop"},
		{dev + "== application.properties\nURL=PG/x", "SPRING_CONFIG_LOCATION=ROOT/application.yml", "PG/dev"},
		{"== application-b.yml\nURL: PG/b\n== application.yml\nHIKARI.schema: s", "SPRING_CONFIG_LOCATION=ROOT/application-b.yml", "PG/b"},
		{dev + "== bootstrap.yml\nspring.application.name: shop", "", "PG/dev"},
	})
	wantRefusals(t, []storeCase{
		{dev + "== application.xml\n<properties/>", "", "application.xml"},
		{dev + "== bootstrap.yml\nspring.cloud.vault.token: hunter2", "", "bootstrap.yml"},
		{dev + "== bootstrap-prod.yml\nspring.cloud.nacos.config.server-addr: h", "SPRING_PROFILES_ACTIVE=prod", "bootstrap-prod.yml"},
		{"== application.properties\nspring.datasource.password\n=hunter2", "", "a value has no key"},
		{dev + "== other.yml\nURL: PG/x", "SPRING_CONFIG_LOCATION=ROOT/other.yml", "SPRING_CONFIG_LOCATION leaves out"},
		{dev, "SPRING_CONFIG_NAME=shop", "SPRING_CONFIG_NAME leaves out"},
		{"== application-b.yml\nURL: PG/b\n== application.yml\n" + dev, "SPRING_PROFILES_ACTIVE=a", `SPRING_PROFILES_ACTIVE leaves out "b"`},
	})
}

func TestImports(t *testing.T) {
	const (
		db        = "\n== db.yml\nURL: PG/shop\n"
		resources = "== src/main/resources/"
	)
	wantStores(t, []storeCase{
		{"IMPORT: db.yml\n" + dev + db, "", "PG/shop"},
		{"IMPORT: db.yml\n---\n" + dev + db, "", "PG/dev"},
		{dev + "IMPORT: [a.yml, 'file:ROOT/db.yml']" + db + "== a.yml\nURL: PG/a", "", "PG/shop"},
		{dev + "IMPORT: db.yml, a.yml" + db + "== a.yml\nURL: PG/a\n== db-p.yml\nURL: PG/p", "SPRING_PROFILES_ACTIVE=p", "PG/p"},
		{dev + "IMPORT: x/a.yml" + db + "== x/a.yml\nIMPORT: ../db.yml,../application.yml", "", "PG/shop"},
		{dev + "IMPORT: optional:none.yml,optional:configtree:/none/,optional:file:./none/", "", "PG/dev"},
		{dev + "IMPORT: none.yml", "SPRING_CONFIG_ONNOTFOUND=ignore", "PG/dev"},
		{dev + "IMPORT: optional:file:./db.yml" + db, "", "PG/shop"},
		{dev + "IMPORT: file:db.yml\n== cwd/db.yml\nURL: PG/shop", "", "PG/shop"},
		{dev + "IMPORT: ${name}.yml\nname: db" + db, "", "PG/shop"},
		{dev + "IMPORT: etc/*/\n== etc/a/application.yml\nURL: PG/a\n== etc/b/application.properties\nURL=PG/b", "", "PG/b"},
		{dev + "IMPORT: a.yml" + inProd + "== a.yml\nACTIVE: prod", "", "PG/shop"},
		{dev + "---\nON: prod\nIMPORT: db.yml" + db, "SPRING_PROFILES_ACTIVE=prod", "PG/shop"},
		{dev + "---\nON: prod\nIMPORT: 'configserver:'" + db, "", "PG/dev"},
		{dev + db + "== application-a.yml\nURL: PG/a", "SPRING_PROFILES_ACTIVE=a SPRING_CONFIG_IMPORT=ROOT/db.yml", "PG/shop"},
		{"URL: PG/${DB:dev}\nIMPORT: optional:file:.env[.properties]\n== .env\nDB=shop", "", "PG/shop"},
		{"URL: PG/${DB:dev}\nIMPORT: optional:file:.env[.properties]\n== .env\nDB=shop", "DB=env", "PG/env"},
		{"URL: ${SPRING_DATASOURCE_USERNAME}\nspring.datasource.username: ${SPRING_DATASOURCE_USERNAME}\nIMPORT: .env[.properties]\n== .env\nSPRING_DATASOURCE_USERNAME=x:", "", "x:?user=x%3A"},
		{resources + "application.yml\n" + dev + "IMPORT: classpath:/db.yml\n" + resources + "db.yml\nURL: PG/shop", "", "PG/shop"},
		{resources + "application.yml\n" + dev + "IMPORT: optional:classpath:a.yml,file:db.yml" + db, "", "PG/shop"},
		{dev + "IMPORT: configtree:ROOT/t/\n== t/spring/datasource/url\nPG/shop\n== t/spring.datasource.password\n${x}\n== t/..data/x\n\xff", "", "PG/shop?password=%24%7Bx%7D"},
		{"URL: PG/${db-name}\nIMPORT: configtree:ROOT/t/*/\n== t/a/db-name\na\n== t/b/db-name\nshop", "", "PG/shop"},
		{dev + "IMPORT: 'configserver:'", "SIMBA_STORE=local", "local"},
		{dev + "IMPORT: 'optional:configserver:'", "SPRING_CLOUD_CONFIG_ENABLED=false", "PG/dev"},
	})
	wantRefusals(t, []storeCase{
		{dev + "IMPORT: none.yml", "", "none.yml does not exist"},
		{dev + "IMPORT: configtree:/none/", "", "does not exist"},
		{dev + "IMPORT: optional:configserver:https://u:hunter2@h", "", "spring.config.import: configserver: locations are not read"},
		{"simba.store: local\nIMPORT: vault://secret/shop", "", "vault:"},
		{"IMPORT: classpath:db.yml" + db, "", "classpath:"},
		{dev, "SPRING_CONFIG_IMPORT=aws-secretsmanager:db", "SPRING_CONFIG_IMPORT: aws-secretsmanager:"},
		{dev + "IMPORT: optional:${WHERE}", "", "spring.config.import"},
		{dev + "IMPORT: file:db.yml" + db + "== cwd/db.yml\nURL: PG/x", "", "give the whole path"},
		{dev + "IMPORT: .env[.properties]\n== .env\nSPRING_DATASOURCE_PASSWORD=hunter2", "", "write spring.datasource.password"},
		{"URL: ${vcap.services.db.credentials.jdbcUrl:PG/dev}", "VCAP_SERVICES={}", "VCAP_SERVICES"},
		{dev + "apollo.bootstrap.enabled: true", "", "apollo.bootstrap.enabled"},
		{dev + "spring.cloud.config.uri: http://u:hunter2@h", "", "spring.cloud.config.uri"},
	})
}

func TestWhatWasReadIsTold(t *testing.T) {
	c, err := loadTree(t, "PROFILES: {active: a, group.a: b}\nIMPORT: db.yml,consul:kv\n== db.yml\nx: 1\n== application-b.yml\nx: 2", "SIMBA_STORE=local")
	if err != nil {
		t.Fatal(err)
	}
	for i := range c.Files {
		c.Files[i] = filepath.Base(c.Files[i])
	}
	if !slices.Equal(c.Files, []string{"application.yml", "db.yml", "application-b.yml"}) || !slices.Equal(c.Profiles, []string{"a", "b"}) ||
		len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "consul:") {
		t.Errorf("%+v", c)
	}
}

func TestAProfileThatJustMissesAnotherStoreIsRefused(t *testing.T) {
	for _, files := range []string{
		dev + "---\nON: prod-eu\nURL: PG/shop",
		dev + "== application-prod-eu.yml\nURL: PG/shop",
		dev + "PROFILES.group.prod-eu: prod" + inProd,
		"URL: PG/${db:dev}\n---\nON: prod-eu\ndb: shop",
	} {
		const active = "SPRING_PROFILES_ACTIVE="
		wantRefusals(t, []storeCase{{files, active + "PROD-EU", `the settings for "prod-eu"`}, {files, active + "prod_eu", `the settings for "prod-eu"`}})
		wantStores(t, []storeCase{{files, active + "prod-eu", "PG/shop"}, {files, active + "test", "PG/dev"}, {files, active + "PROD-EU SIMBA_STORE=local", "local"}})
	}
}

func TestAProfileThatJustMissesOtherSettingsIsWarnedOf(t *testing.T) {
	for profile, warnings := range map[string]int{"PROD": 1, "prod.": 1, "prod": 0, "test": 0} {
		c, err := loadTree(t, dev+"---\nON: prod\nlogging.level.root: warn", "SPRING_PROFILES_ACTIVE="+profile)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.StoreURL(); err != nil || len(c.Warnings) != warnings {
			t.Errorf("%s: %q, %v", profile, c.Warnings, err)
		}
	}
}

func TestAProjectsSource(t *testing.T) {
	const source = "== src/main/resources/application.yml\n" + dev
	wantStores(t, []storeCase{
		{dev + "info:\n  name: @project.name@ (@project.version@)\n  tags:\n  - @tag@", "", "PG/dev"},
		{dev + "ACTIVE: @profile@" + inProd, "SPRING_PROFILES_ACTIVE=prod", "PG/shop"},
		{source + "== config/application.yml\nserver.port: 1", "", "PG/dev"},
		{source + "== config/application.yml\nURL: PG/shop", "SPRING_CONFIG_ADDITIONAL_LOCATION=ROOT/config/", "PG/shop"},
	})
	wantRefusals(t, []storeCase{
		{dev + "ACTIVE: @profile@" + inProd, "", "spring.profiles.active: the build fills in"},
		{"URL: @db.url@", "", "spring.datasource.url: the build fills in"},
		{source + "== config/application.yml\nURL: PG/shop", "", "only if the application starts in"},
		{source + "== application-prod.properties\nURL=PG/shop", "SPRING_PROFILES_ACTIVE=prod", "only if the application starts in"},
	})
}

func TestThePoolsKeys(t *testing.T) {
	const properties = "HIKARI.data-source-properties"
	wantStores(t, []storeCase{
		{"HIKARI.jdbc-url: PG/shop", "", "PG/shop"},
		{dev + "HIKARI.schema\u00a0: sales", "", "PG/dev?schema=sales"},
		{dev + "HIKARI.jdbcUrl: PG/shop", "", "PG/shop"},
		{dev, "SPRING_DATASOURCE_HIKARI_JDBC_URL=jdbc:postgresql://h/shop", "PG/shop"},
		{"spring.datasource.jdbc-url: PG/shop", "", "PG/shop"},
		{dev + "spring.datasource: {username: a, password: b, hikari: {username: c, password: d, maximum-pool-size: 5}}", "", "PG/dev?user=c&password=d"},
		{dev + "HIKARI: {schema: Sales, catalog: x}", "", "PG/dev?schema=Sales"},
		{"URL: PG/dev?currentSchema=x&ssl=true", "SPRING_DATASOURCE_HIKARI_SCHEMA=sales", "PG/dev?currentSchema=x&ssl=true&schema=sales"},
		{dev + properties + ": {currentSchema: sales, sslmode: require, user: u, prepareThreshold: 0}", "", "PG/dev?currentSchema=sales&sslmode=require&user=u"},
		{"URL: PG/dev?currentSchema=a\n" + properties + ".currentSchema: b", "", "PG/dev?currentSchema=a"},
		{"URL: MY/dev?sslMode=DISABLED\n" + properties + ".sslMode: REQUIRED\nHIKARI: {catalog: dev, schema: x}", "", "MY/dev?sslMode=REQUIRED"},
		{dev + "HIKARI.connection-init-sql: SET TIME ZONE 'UTC'; select 1;", "", "PG/dev"},
		{dev + "spring.datasource.type: org.apache.tomcat.jdbc.pool.DataSource\nHIKARI: {schema: x, jdbc-url: PG/x}", "", "PG/dev"},
		{dev + "spring.datasource: {replica.url: PG/x, schema: 'classpath:schema.sql', jndi-name: ''}", "", "PG/dev"},
		{"simba.store: local\nspring.datasource.jndi-name: x", "", "local"},
		{"simba.backend: redis\nspring.redis.host: r\nspring.datasource.jndi-name: x", "", "redis://r:6379/0"},
	})
	wantRefusals(t, []storeCase{
		{dev + "HIKARI.connection-init-sql: SET search_path TO sales", "", "connection-init-sql"},
		{"URL: MY/dev\nHIKARI.connection-init-sql: USE shop", "", "connection-init-sql"},
		{"URL: MY/dev\nHIKARI.catalog: shop", "", "hikari.catalog"},
		{"URL: MY/dev?databaseTerm=SCHEMA\nHIKARI.schema: shop", "", "hikari.schema"},
		{dev + properties + ".databaseName: shop", "", "databaseName"},
		{dev + properties + ".current-schema: sales", "", "spelt currentSchema"},
		{"HIKARI.data-source-class-name: org.postgresql.ds.PGSimpleDataSource", "", "data-source-class-name"},
		{dev, "SPRING_DATASOURCE_JNDI_NAME=java:/db", "SPRING_DATASOURCE_JNDI_NAME"},
		{dev + "spring.datasource.dbcp2.default-schema: sales", "", "default-schema"},
		{dev + "spring.datasource.jdbc-url: PG/x?password=hunter2", "", "jdbc-url"},
		{"spring.datasource.primary.url: PG/shop?password=hunter2", "", "spring.datasource.primary.url"},
		{"spring.datasource.primary.url: PG/shop\nspring.redis.host: r", "", "several backends"},
	})
}

func TestRedisKeysOfBothVersions(t *testing.T) {
	wantStores(t, []storeCase{
		{"spring.redis: {host: r, port: 7000, database: 2, password: p, ssl: true, timeout: 1s}", "", "rediss://:p@r:7000/2"},
		{"spring.redis.sentinel: {master: m, nodes: [a:1, b:2]}", "", "redis+sentinel://a:1,b:2/0?master_name=m"},
		{"", "SPRING_REDIS_CLUSTER_NODES_0=a:1 SPRING_REDIS_CLUSTER_NODES_1=b:2", "redis+cluster://a:1,b:2"},
		{"spring: {redis.host: r, data.redis: {host: r, port: 6379}}", "", "redis://r:6379/0"},
	})
	wantRefusals(t, []storeCase{
		{"spring: {redis.host: old, data.redis.host: new}", "", "spring.redis.host for Spring Boot 2"},
		{"spring.data.redis.host: r", "SPRING_REDIS_DATABASE=2", "SPRING_REDIS_DATABASE"},
		{dev + "spring.redis.host: r", "", "choose one with simba.backend"},
		{"spring.redis.redisson.file: classpath:redisson.yaml", "", "redisson.file"},
	})
}
