package zookeeper_test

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
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/testserver"
)

var asApp = zookeeper.WithAuth("digest", "app:hunter2")

func (s site) expectProtected(lease backend.Lease) {
	s.t.Helper()
	anonymous := s.plain()
	if err := anonymous.Delete(s.root+"/leases/"+lease.Name, -1); !errors.Is(err, zk.ErrNoAuth) {
		s.t.Errorf("an anonymous delete gave %v", err)
	}
	if _, err := anonymous.Create(s.root+"/leases/planted", nil, 0, zk.WorldACL(zk.PermAll)); !errors.Is(err, zk.ErrNoAuth) {
		s.t.Errorf("an anonymous create gave %v", err)
	}
}

func TestWithCredentialsAnAnonymousClientCannotDeleteALease(t *testing.T) {
	site := newSite(t)
	far, proxy := site.proxied()
	a := far.open(asApp)
	lease := a.take("job")[0]
	site.expectProtected(lease)
	equal(t, "log", a.log.String(), "")

	a.reconnect(proxy)
	equal(t, "leases", a.keepAlive().Leases, []backend.Lease{lease})
	a.release(lease)
	site.open(asApp).take("job")

	for want, opt := range map[string]zookeeper.Option{
		"auth.credentials": zookeeper.WithAuth("digest", "app:hunter3"),
		`scheme "nosuch"`:  zookeeper.WithAuth("nosuch", "hunter3"),
	} {
		_, err := site.store(opt).OpenSession(within(t), backend.OpenRequest{LeaseDuration: longLease})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter") {
			t.Errorf("error %q should mention %s, and no password", text, want)
		}
		equal(t, fmt.Sprintf("whether %q is a refusal", err), errors.Is(err, backend.ErrRefused), true)
	}
	_, err := site.store().(backend.Lister).List(within(t), backend.ListRequest{})
	equal(t, fmt.Sprintf("whether %q is a refusal", err), errors.Is(err, backend.ErrRefused), true)
}

func TestAnOutageIsNoRefusal(t *testing.T) {
	far, proxy := newSite(t).proxied()
	a := far.open(asApp)
	proxy.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, keepAliveErr := a.KeepAlive(ctx, backend.KeepAliveRequest{})
	_, openErr := far.store(asApp).OpenSession(within(t), backend.OpenRequest{LeaseDuration: longLease})
	for _, err := range []error{keepAliveErr, openErr} {
		if err == nil || errors.Is(err, backend.ErrRefused) {
			t.Errorf("got %v, want an error that is no refusal", err)
		}
	}
	_ = a.Close(ctx)
}

func TestOpenACLIsHonouredAndThenWarnedOf(t *testing.T) {
	site := newSite(t)
	site.open(asApp, zookeeper.WithACL(zookeeper.ACLOpen)).take("job")
	check(t, site.plain().Delete(site.root+"/leases/job", -1))
	if log := site.open(asApp).log.String(); !strings.Contains(log, "anyone may delete leases") {
		t.Errorf("no warning in the log:\n%s", log)
	}
}

// selfSigned writes one PEM file with a key and a certificate for the loopback
// address, and another with the certificate alone.
func selfSigned(t *testing.T) (keyFile, caFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "simba"}, IPAddresses: []net.IP{net.ParseIP(testserver.Host)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	keyFile, caFile = filepath.Join(t.TempDir(), "key.pem"), filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(keyFile, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), public...), 0o600))
	check(t, os.WriteFile(caFile, public, 0o600))
	return keyFile, caFile
}

func TestTLS(t *testing.T) {
	t.Parallel()
	keyFile, caFile := selfSigned(t)
	server := testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{KeyFile: keyFile, CAFile: caFile}))
	site := siteOn(t, server.Addr())
	secure := site.at(fmt.Sprint(testserver.Host, ":", server.Ports[1]))

	query := url.Values{"tls.ca-file": {caFile}, "tls.cert-file": {keyFile}, "tls.key-file": {keyFile}, "acl": {"creator"}}
	store, err := backend.Open("zookeeper://" + secure.addr + site.root + "?" + query.Encode())
	check(t, err)
	defer store.Close()
	a := open(t, store, longLease)
	leases := a.take("job")
	equal(t, "leases", a.keepAlive().Leases, leases)
	site.expectProtected(leases[0])

	_, err = secure.store(zookeeper.WithTLS(&tls.Config{})).Holders(within(t), backend.HoldersRequest{})
	if !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a server that nobody vouches for gave %v", err)
	}
	if _, err = secure.store().Holders(within(t), backend.HoldersRequest{}); !strings.Contains(fmt.Sprint(err), "TLS") {
		t.Errorf("plain TCP to the TLS port gave %v", err)
	}
}
