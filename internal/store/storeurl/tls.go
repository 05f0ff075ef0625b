package storeurl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/simba-go/simba/backend"
)

// Mode says whether a connection has TLS, and what is verified.
type Mode int

// The modes, from the weakest.
const (
	Unsaid Mode = iota
	Off
	// Preferred and Required say nothing about verifying, so a CA file or a higher mode may.
	Preferred
	Required
	Unverified
	// VerifyCA checks who signed the certificate, and VerifyFull also whom it names.
	VerifyCA
	VerifyFull
)

// TLS collects what the parameters of a URL say about TLS.
type TLS struct {
	mode Mode
	// askedBy is the parameter that set the mode.
	askedBy                   string
	ca, cert, key, serverName parameter
	minVersion, maxVersion    uint16
	// err is the first fault among the parameters. [TLS.Mode] reports it.
	err error
}

type parameter struct{ key, value string }

// Ask notes that a parameter asks for a mode.
func (t *TLS) Ask(mode Mode, by string) {
	if lower := min(mode, t.mode); mode != t.mode && (lower == Off || lower == Unverified) {
		t.fail(fmt.Errorf("%s and %s contradict each other about TLS; leave one out", t.askedBy, by))
	}
	if mode > t.mode {
		t.mode, t.askedBy = mode, by
	}
}

// Asked returns the highest mode that was asked for so far.
func (t *TLS) Asked() Mode { return t.mode }

// Default is [TLS.Ask] for a mode that holds only if no other was asked for.
func (t *TLS) Default(mode Mode, by string) {
	if t.mode == Unsaid {
		t.Ask(mode, by)
	}
}

func (t *TLS) fail(err error) { t.err = cmp.Or(t.err, err) }

// Mode returns what the parameters come to. A file or a server's name turns TLS on, and a CA
// file is left unused only on request.
func (t *TLS) Mode() (Mode, error) {
	given := cmp.Or(t.ca, t.cert, t.key, t.serverName).key
	switch {
	case t.err != nil || given == "":
		return t.mode, t.err
	case t.mode == Unsaid:
		return VerifyFull, nil
	case t.mode == Off:
		return Off, fmt.Errorf("%s turns TLS off, but %s is set", t.askedBy, given)
	case t.mode <= Required && t.ca.key != "":
		return VerifyCA, nil
	}
	return max(t.mode, Required), nil
}

// Config reads the files. It returns nil if the parameters ask for no TLS. Otherwise all is
// verified, unless they say what not to.
func (t *TLS) Config() (*tls.Config, error) {
	if mode, err := t.Mode(); mode <= Off || err != nil {
		return nil, err
	}
	config := new(tls.Config)
	return config, t.Apply(config)
}

// Apply reads the files, and changes in a driver's configuration what the parameters speak of.
func (t *TLS) Apply(config *tls.Config) error {
	mode, err := t.Mode()
	if err = cmp.Or(err, t.loadCA(config), t.loadCertificate(config)); err != nil {
		return err
	}
	config.ServerName = cmp.Or(t.serverName.value, config.ServerName)
	config.MinVersion, config.MaxVersion = max(t.minVersion, config.MinVersion, tls.VersionTLS12), cmp.Or(t.maxVersion, config.MaxVersion)
	if mode >= Unverified {
		config.InsecureSkipVerify, config.VerifyPeerCertificate = mode != VerifyFull, nil
	}
	if mode == VerifyCA {
		config.VerifyConnection = verifyChain(config.RootCAs)
	}
	return nil
}

func (t *TLS) loadCA(config *tls.Config) error {
	if t.ca.value == "" {
		return nil
	}
	pem, err := os.ReadFile(t.ca.value)
	if err != nil {
		return fmt.Errorf("%s: %w", t.ca.key, err)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s: %s holds no PEM certificate", t.ca.key, t.ca.value)
	}
	return nil
}

func (t *TLS) loadCertificate(config *tls.Config) error {
	if t.cert.value+t.key.value == "" {
		return nil
	}
	keys := cmp.Or(t.cert.key, certFile) + " and " + cmp.Or(t.key.key, keyFile)
	if t.cert.value == "" || t.key.value == "" {
		return errors.New(keys + " go together")
	}
	pair, err := tls.LoadX509KeyPair(t.cert.value, t.key.value)
	if err != nil {
		return fmt.Errorf("%s: %w", keys, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return nil
}

// verifyChain stands in for the check of package tls, which cannot leave out the name.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

// MarkBadCertificate makes err match [backend.ErrRefused] if either side turned down the
// other's certificate.
func MarkBadCertificate(err error) error {
	// Package tls has no type for a server's alerts, and servers differ in which they send.
	alert, _ := errors.AsType[*net.OpError](err)
	if alert != nil && alert.Op == "remote error" && !strings.Contains(alert.Err.Error(), "internal error") ||
		errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.CertificateInvalidError)) {
		return backend.Refused(err)
	}
	return err
}
