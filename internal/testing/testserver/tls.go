package testserver

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// ServerName is the name that a server's certificate bears, besides [Host].
const ServerName = "store.test"

// Authority is a certificate authority, with the PEM files of a server and a client that it has signed.
type Authority struct {
	CAFile, CertFile, KeyFile string
	// serverFile has the server's key and certificate.
	serverFile string
}

// NewAuthority makes one whose files last as long as the test.
func NewAuthority(t testing.TB) Authority {
	dir := t.TempDir()
	write := func(name string, blocks ...*pem.Block) string {
		var text []byte
		for _, block := range blocks {
			text = append(text, pem.EncodeToMemory(block)...)
		}
		Check(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		return filepath.Join(dir, name)
	}
	root := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	var rootKey *ecdsa.PrivateKey
	issue := func(name string, template *x509.Certificate) (certificate, key *pem.Block) {
		private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Check(t, err)
		if template == root {
			rootKey = private
		}
		template.Subject, template.NotBefore, template.NotAfter = pkix.Name{CommonName: name}, time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		signed, signErr := x509.CreateCertificate(rand.Reader, template, root, private.Public(), rootKey)
		der, err := x509.MarshalPKCS8PrivateKey(private)
		Check(t, errors.Join(signErr, err))
		return &pem.Block{Type: "CERTIFICATE", Bytes: signed}, &pem.Block{Type: "PRIVATE KEY", Bytes: der}
	}
	ca, _ := issue("authority", root)
	serverCert, serverKey := issue("server", &x509.Certificate{DNSNames: []string{ServerName}, IPAddresses: []net.IP{net.ParseIP(Host)}})
	clientCert, clientKey := issue("client", new(x509.Certificate))
	return Authority{write("ca.pem", ca), write("client.pem", clientCert), write("client.key", clientKey), write("server.pem", serverKey, serverCert)}
}

// Postgres is a server on which only the administrator may do without TLS and a client's certificate.
func (a Authority) Postgres() Spec {
	spec := Postgres(Volatile, "ssl=on", "ssl_ca_file=../ca.pem", "ssl_cert_file=../server.pem", "ssl_key_file=../server.pem")
	prepare := spec.Prepare
	spec.Prepare = func(ctx context.Context, s *Server) error {
		// The server's account may be unable to reach the test's files.
		ca, caErr := os.ReadFile(a.CAFile)
		own, err := os.ReadFile(a.serverFile)
		return errors.Join(caErr, err, prepare(ctx, s), s.WriteFile("ca.pem", string(ca)), s.WriteFile("server.pem", string(own)),
			s.WriteFile("data/pg_hba.conf", "host all postgres all md5\nhostssl all all all md5 clientcert=verify-ca\n"))
	}
	return spec
}

// MySQLFlags make a [MySQL] or a [MariaDB] offer TLS.
func (a Authority) MySQLFlags() []string {
	return []string{"--ssl-ca=" + a.CAFile, "--ssl-cert=" + a.serverFile, "--ssl-key=" + a.serverFile}
}

// Redis serves TLS on Ports[1], to clients with a certificate.
func (a Authority) Redis() Spec { return a.secureRedis(Redis()) }

// secureRedis adds TLS to a server or a Sentinel, which then uses it towards the others too.
// A nil authority adds nothing.
func (a *Authority) secureRedis(spec Spec) Spec {
	if a == nil {
		return spec
	}
	prepare := spec.Prepare
	spec.ExtraPorts = 1
	spec.Prepare = func(ctx context.Context, s *Server) error {
		prepareErr := prepare(ctx, s)
		config, err := os.ReadFile(s.Path(redisConfig))
		return errors.Join(prepareErr, err, s.WriteFile(redisConfig, fmt.Sprintf(
			"%stls-port %d\ntls-ca-cert-file %s\ntls-cert-file %s\ntls-key-file %[4]s\ntls-replication yes\ntls-cluster yes\n",
			config, s.Ports[1], a.CAFile, a.serverFile)))
	}
	return spec
}

// ClientConfig trusts the authority, and has its client's certificate.
func (a Authority) ClientConfig(t testing.TB) *tls.Config {
	certificate, keyErr := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
	ca, err := os.ReadFile(a.CAFile)
	Check(t, errors.Join(keyErr, err))
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(ca)
	return config
}

// ZooKeeper is as [Authority.Redis].
func (a Authority) ZooKeeper() Spec {
	return ZooKeeper(ZooKeeperOptions{KeyFile: a.serverFile, CAFile: a.CAFile})
}
