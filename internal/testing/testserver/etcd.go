package testserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// EtcdData is the directory, within [Server.Dir], in which an etcd keeps everything.
const EtcdData = "data"

// Etcd is a cluster of one member, which serves clients in plain text on its first port.
// It does not wait for the disk: its data survives a kill, though not a power cut.
// The flags come after ours, and so override them.
func Etcd(flags ...string) Spec {
	return etcdSpec("only", func(s *Server) []string {
		peers := "http://" + address(s.Ports[1])
		// With nobody to hear from, it only waits this out before it leads.
		return append([]string{"--initial-advertise-peer-urls", peers, "--initial-cluster", "only=" + peers, "--election-timeout=500"}, flags...)
	})
}

// EtcdURL is the store URL of a single etcd.
func EtcdURL(s *Server) string { return "etcd://" + s.Addr() }

// Etcd serves TLS on Ports[2] too, to clients with a certificate.
func (a Authority) Etcd() Spec {
	spec := Etcd()
	spec.ExtraPorts = 2
	spec.Command = func(s *Server) ([]string, error) {
		return Etcd("--listen-client-urls", "http://"+s.Addr()+",https://"+address(s.Ports[2]), "--client-cert-auth",
			"--trusted-ca-file", a.CAFile, "--cert-file", a.serverFile, "--key-file", a.serverFile).Command(s)
	}
	return spec
}

// RequireEtcdLogin admits only root and one user, who may read and write below a prefix.
func RequireEtcdLogin(ctx context.Context, s *Server, user, password, prefix string) error {
	type fields = map[string]any
	end := []byte(prefix)
	end[len(end)-1]++
	for _, call := range []struct {
		path string
		body fields
	}{
		{"user/add", fields{"name": "root", "password": rand.Text()}},
		{"user/grant", fields{"user": "root", "role": "root"}},
		{"user/add", fields{"name": user, "password": password}},
		{"role/add", fields{"name": user}},
		{"role/grant", fields{"name": user, "perm": fields{"permType": "READWRITE", "key": []byte(prefix), "range_end": end}}},
		{"user/grant", fields{"user": user, "role": user}},
		{"enable", fields{}},
	} {
		body, err := json.Marshal(call.body)
		if err == nil {
			_, err = askEtcd(ctx, s, http.MethodPost, "/v3/auth/"+call.path, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func etcdSpec(member string, flags func(*Server) []string) Spec {
	return Spec{
		Name:       "etcd",
		ExtraPorts: 1,
		Command: func(s *Server) ([]string, error) {
			path, err := findEtcd()
			clients := "http://" + s.Addr()
			return append([]string{path, "--name", member, "--data-dir", s.Path(EtcdData), "--unsafe-no-fsync", "--log-level=warn", "--bcrypt-cost=4",
				"--listen-client-urls", clients, "--advertise-client-urls", clients,
				"--listen-peer-urls", "http://" + address(s.Ports[1])}, flags(s)...), err
		},
		Ready: func(ctx context.Context, s *Server) error {
			_, err := askEtcd(ctx, s, http.MethodGet, "/readyz", nil)
			return err
		},
	}
}

// findEtcd passes over an etcd on PATH, which is likely one whose leases are unsafe.
func findEtcd() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return Program{Name: filepath.Join(cache, "simba-servers", "etcd", "bin", "etcd"), Source: "it from its makers' Go module"}.Find()
}

// EtcdLeads says whether the member believes that it leads.
func EtcdLeads(ctx context.Context, s *Server) bool {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	metrics, _ := askEtcd(ctx, s, http.MethodGet, "/metrics", nil)
	return strings.Contains(metrics, "\netcd_server_is_leader 1\n")
}

func askEtcd(ctx context.Context, s *Server, method, path string, body []byte) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+s.Addr()+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Close = true
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, page)
	}
	return string(page), err
}
