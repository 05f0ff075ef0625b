package servertest

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// In these cases, CA is the server's authority and OTHER is not. CLIENT is a certificate that
// the server asks for. Its own certificate names 127.0.0.1, and not localhost.
type tlsCases struct{ accepted, refused []string }

var onEveryStore = tlsCases{
	accepted: []string{
		"127.0.0.1 tls-ca-file=CA&CLIENT",
		"127.0.0.1 tls.ca-file=CA&tls.cert-file=CERT&tls.key-file=KEY",
		"localhost tls-ca-file=CA&CLIENT&tls-server-name=" + testserver.ServerName,
		"localhost tls-ca-file=CA&CLIENT&tls=verify-ca",
		"localhost tls=skip-verify&CLIENT",
	},
	refused: []string{
		"127.0.0.1 tls=true&CLIENT",
		"127.0.0.1 tls-ca-file=OTHER&CLIENT",
		"127.0.0.1 tls-ca-file=OTHER&CLIENT&tls=verify-ca",
		"localhost tls-ca-file=CA&CLIENT",
		"127.0.0.1 tls-ca-file=CA&CLIENT&tls-server-name=other.test",
		"127.0.0.1 tls-ca-file=CA",
		"127.0.0.1 tls-ca-file=CA&STRANGER",
	},
}

// try takes a URL with HOST in it, that ends where a parameter may follow.
func (c tlsCases) try(t *testing.T, authority testserver.Authority, url string) {
	t.Helper()
	other := testserver.NewAuthority(t)
	files := strings.NewReplacer("=CA", "="+authority.CAFile, "OTHER", other.CAFile, "=CERT&", "="+authority.CertFile+"&", "=KEY", "="+authority.KeyFile,
		"CLIENT", "tls-cert-file="+authority.CertFile+"&tls-key-file="+authority.KeyFile,
		"STRANGER", "tls-cert-file="+other.CertFile+"&tls-key-file="+other.KeyFile)
	try := func(line string) error {
		host, query, _ := strings.Cut(line, " ")
		return connect(t, strings.Replace(url, "HOST", host, 1)+files.Replace(query))
	}
	for _, line := range c.accepted {
		if err := try(line); err != nil {
			t.Errorf("%s %s: %v", url, line, err)
		}
	}
	for _, line := range c.refused {
		// A server that turns down a client's certificate may hang up before its reason is read.
		err := try(line)
		for ctx := limited(t); ctx.Err() == nil && (errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)); {
			err = try(line)
		}
		if !errors.Is(err, backend.ErrRefused) {
			t.Errorf("%s %s gave %v, want a refusal", url, line, err)
		}
	}
}

func TestTLSOnPostgres(t *testing.T) {
	t.Parallel()
	authority := testserver.NewAuthority(t)
	server := testserver.StartForTest(t, authority.Postgres())
	asPostgresAdmin(t, server, "postgres", "CREATE ROLE app LOGIN PASSWORD 'pw'", "CREATE DATABASE shop OWNER app")
	url := fmt.Sprintf("postgresql://app:pw@HOST:%d/shop?", server.Port)
	onEveryStore.try(t, authority, url)
	tlsCases{
		accepted: []string{
			"127.0.0.1 sslmode=verify-full&sslrootcert=CA&sslcert=CERT&sslkey=KEY",
			"store.test hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=CA&CLIENT&ssl_min_protocol_version=TLSv1.3",
			"localhost sslmode=verify-ca&tls-ca-file=CA&CLIENT",
			"localhost sslmode=require&CLIENT",
			"localhost sslmode=no-verify&sslrootcert=OTHER&sslcert=CERT&sslkey=KEY",
			"localhost sslmode=require&sslaccept=accept_invalid_certs&CLIENT",
		},
		refused: []string{
			"localhost sslmode=verify-full&tls-ca-file=CA&CLIENT",
			"127.0.0.1 sslmode=require&tls-ca-file=OTHER&CLIENT",
			"127.0.0.1 sslmode=verify-ca&sslrootcert=OTHER&CLIENT",
			"127.0.0.1 sslmode=require&sslaccept=strict&CLIENT",
			"127.0.0.1 sslmode=disable",
		},
	}.try(t, authority, url)
	tlsCases{
		accepted: []string{"localhost ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory&CLIENT", "127.0.0.1 ssl=true&sslrootcert=CA&CLIENT"},
		refused:  []string{"localhost ssl=true&sslrootcert=CA&CLIENT", "127.0.0.1 ssl&CLIENT"},
	}.try(t, authority, "jdbc:"+url)
	tlsCases{
		accepted: []string{"127.0.0.1 tls-ca-file=CA tls-cert-file=" + authority.CertFile + " tls-key-file=KEY"},
		refused:  []string{"localhost sslmode=verify-full sslrootcert=CA sslcert=" + authority.CertFile + " sslkey=KEY"},
	}.try(t, authority, fmt.Sprintf("host=HOST port=%d user=app password=pw dbname=shop ", server.Port))
}

func TestTLSOnMySQL(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]func(testserver.Durability, ...string) testserver.Spec{"MySQL": testserver.MySQL, "MariaDB": testserver.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			authority := testserver.NewAuthority(t)
			server := testserver.StartForTest(t, spec(testserver.Volatile, authority.MySQLFlags()...))
			asMySQLAdmin(t, server, "CREATE USER app IDENTIFIED BY 'pw' REQUIRE X509", "GRANT ALL ON simba.* TO app")
			address := fmt.Sprintf("://app:pw@HOST:%d/simba?", server.Port)
			onEveryStore.try(t, authority, "mysql"+address)
			tlsCases{
				accepted: []string{
					"localhost sslMode=VERIFY_CA&tls-ca-file=CA&CLIENT",
					"localhost ssl-mode=REQUIRED&CLIENT&enabledTLSProtocols=TLSv1.2",
					"localhost ssl_ca=CA&ssl_cert=CERT&ssl_key=KEY",
					"127.0.0.1 sslaccept=strict&tls-ca-file=CA&CLIENT",
					"localhost useSSL=true&CLIENT",
				},
				refused: []string{
					"localhost sslMode=VERIFY_IDENTITY&ssl-ca=CA&CLIENT",
					"127.0.0.1 sslMode=VERIFY_CA&ssl-ca=OTHER&CLIENT",
					"127.0.0.1 sslaccept=strict&CLIENT",
					"127.0.0.1 useSSL=true&verifyServerCertificate=true&CLIENT",
				},
			}.try(t, authority, "jdbc:mysql"+address)
			tlsCases{
				accepted: []string{
					"127.0.0.1 useSSL=true&serverSslCert=CA&CLIENT",
					"localhost useSSL=true&trustServerCertificate=true&CLIENT",
					"localhost useSsl=true&serverSslCert=CA&disableSslHostnameVerification=true&CLIENT",
				},
				refused: []string{"127.0.0.1 useSSL=true&CLIENT", "localhost useSSL=true&serverSslCert=CA&CLIENT"},
			}.try(t, authority, "jdbc:mariadb"+address)
		})
	}
}

func TestTLSOnRedis(t *testing.T) {
	t.Parallel()
	authority := testserver.NewAuthority(t)
	address := fmt.Sprintf("://HOST:%d?", testserver.StartForTest(t, authority.Redis()).Ports[1])
	onEveryStore.try(t, authority, "redis"+address)
	onEveryStore.try(t, authority, "rediss"+address)
	tlsCases{
		accepted: []string{
			"127.0.0.1 ssl_cert_reqs=required&ssl_ca_certs=CA&ssl_certfile=CERT&ssl_keyfile=KEY",
			"localhost ssl_cert_reqs=none&CLIENT",
			"localhost ssl_cert_reqs=CERT_REQUIRED&ssl_check_hostname=False&ssl_ca_certs=CA&CLIENT",
			"localhost verifyPeer=NONE&CLIENT",
			"localhost skip_verify=true&CLIENT",
		},
		refused: []string{"127.0.0.1 CLIENT", "127.0.0.1 ssl_cert_reqs=required&CLIENT", "localhost ssl_cert_reqs=required&ssl_ca_certs=CA&CLIENT"},
	}.try(t, authority, "rediss"+address)
	distrusted := tlsCases{refused: []string{"127.0.0.1 master_name=main&CLIENT"}}
	distrusted.try(t, authority, "rediss+sentinel"+address)
	distrusted.refused = []string{"127.0.0.1 CLIENT"}
	distrusted.try(t, authority, "rediss+cluster"+address)
}

func TestTLSOnZooKeeper(t *testing.T) {
	t.Parallel()
	authority := testserver.NewAuthority(t)
	onEveryStore.try(t, authority, fmt.Sprintf("zookeeper://HOST:%d?", testserver.StartForTest(t, authority.ZooKeeper()).Ports[1]))
}
