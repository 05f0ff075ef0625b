package etcd_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/etcd"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestURLs(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"etcd://127.0.0.1": "etcd://127.0.0.1:2379/simba",
		"etcds://app:hunter2@127.0.0.1:1,[::1]/a/b/?keep-names=1h": "etcds://127.0.0.1:1,[::1]:2379/a/b",
	} {
		if got := openURL(t, url).(backend.Describer).Describe().Store; got != want {
			t.Errorf("%s stands for %s, want %s", url, got, want)
		}
	}
	for url, want := range map[string]string{
		"etcd:///simba":                                  "a host is missing",
		"etcd://127.0.0.1,/simba":                        "a host is missing",
		"etcd://127.0.0.1:99999":                         "65535",
		"etcd://app@127.0.0.1":                           "both a user and a password",
		"etcd://:hunter2@127.0.0.1":                      "both a user and a password",
		"etcd://app:hunter2@127.0.0.1//":                 "prefix is empty",
		"etcd://app:hunter2@127.0.0.1?recovery-wait=-1s": "recovery-wait",
		"etcd://app:hunter2@127.0.0.1?recovery-wiat=0":   "did you mean",
		"etcd://app:hunter2@127.0.0.1?cacert=ca.pem":     "cacert",
		"etcds://app:hunter2@127.0.0.1?tls=false":        "contradict",
	} {
		if _, err := backend.Open(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave the error %v, want one with %q", url, err, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	client := connect(t, shared.Get(t).Addr())
	for _, store := range []backend.Backend{etcd.New(nil), etcd.New(new(clientv3.Client)), etcd.New(client, etcd.WithPrefix("/")), etcd.New(client, etcd.WithRecoveryWait(-1))} {
		_, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: long})
		if store.(backend.Validator).Validate() == nil || !errors.Is(err, backend.ErrRefused) {
			t.Errorf("OpenSession gave %v", err)
		}
	}
}

func TestTLSAndALogin(t *testing.T) {
	t.Parallel()
	authority := testserver.NewAuthority(t)
	server := testserver.StartForTest(t, authority.Etcd())
	must(t, testserver.RequireEtcdLogin(t.Context(), server, "app", "hunter2", "/simba/"))
	urlOf := func(password, params string) string {
		return fmt.Sprintf("etcds://app:%s@%s:%d?%s", password, testserver.Host, server.Ports[2], params)
	}
	trusting := "tls-ca-file=" + authority.CAFile
	certified := trusting + "&tls-cert-file=" + authority.CertFile + "&tls-key-file=" + authority.KeyFile
	for url, want := range map[string]string{
		urlOf("hunter2", ""):                                      "certificate",
		urlOf("hunter2", trusting):                                "etcd: ",
		urlOf("hunter2", certified+"&tls-server-name=other.test"): "other.test",
		urlOf("hunter22", certified):                              "authentication failed",
	} {
		_, err := openURL(t, url).OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: long})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave the error %v, want one with %q", url, err, want)
		}
	}

	s := open(t, openURL(t, urlOf("hunter2", certified+"&tls-server-name="+testserver.ServerName)), long)
	held := s.win("job")
	s.Watcher.Watch(backend.WatchRequest{Names: []string{"job"}})
	s.awaitHint(backend.HintsOn)
	must(t, s.keepsAlive(held))
	// A restart forgets who has logged in.
	must(t, errors.Join(server.Kill(), server.Restart(t.Context())))
	s.awaitHint(backend.HintsOn)
	eventually(t, func() error { return s.keepsAlive(held) })
	s.release(held)
}
