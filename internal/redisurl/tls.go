package redisurl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

type tlsSettings struct {
	roots        *x509.CertPool
	certificates []tls.Certificate
	serverName   string
}

func (a *address) readTLS() error {
	ca, cert, key := a.take("tls-ca-file"), a.take("tls-cert-file"), a.take("tls-key-file")
	a.tls.serverName = a.take("tls-server-name")
	if a.scheme != "rediss" && ca+cert+key+a.tls.serverName != "" {
		return errors.New("the tls- parameters need a scheme that begins with rediss")
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("tls-ca-file: %w", err)
		}
		if a.tls.roots = x509.NewCertPool(); !a.tls.roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("tls-ca-file: %s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("tls-cert-file and tls-key-file: %w", err)
		}
		a.tls.certificates = []tls.Certificate{pair}
	}
	return nil
}

// apply completes the driver's configuration, which is nil without TLS. The
// driver expects the first host's name of every server, unless ownNames.
func (t tlsSettings) apply(config *tls.Config, ownNames bool) {
	if config == nil {
		return
	}
	if ownNames {
		config.ServerName = ""
	}
	config.RootCAs, config.Certificates = t.roots, t.certificates
	config.ServerName = cmp.Or(t.serverName, config.ServerName)
}
