package testserver

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/simba-go/simba/internal/clock"
)

var apiServerProgram = Program{Name: "kube-apiserver", Conda: "kubernetes-server"}

// The bearer tokens of a [Kubernetes]. The application may do only what [Kubernetes.AddNamespace] grants.
const (
	KubernetesAdminToken = "token-of-the-administrator"
	KubernetesAppToken   = "token-of-the-application"
)

// LeaseVerbs are those of the least Role.
var LeaseVerbs = []string{"get", "list", "watch", "create", "update", "delete"}

// Kubernetes is one or more API servers on an etcd, with no controller and no node.
type Kubernetes struct {
	Etcd       *Server
	APIServers []*Server
}

// StartKubernetes starts that many API servers, which share one certificate. The flags are as for [Etcd].
func StartKubernetes(ctx context.Context, apiServers int, etcdFlags ...string) (_ *Kubernetes, err error) {
	if _, err := apiServerProgram.Find(); err != nil {
		return nil, err
	}
	k := &Kubernetes{}
	if k.Etcd, err = Start(ctx, Etcd(etcdFlags...)); err != nil {
		return nil, err
	}
	err = k.writeCredentials()
	for err == nil && len(k.APIServers) < apiServers {
		var s *Server
		if s, err = Start(ctx, k.apiServer()); err == nil {
			k.APIServers = append(k.APIServers, s)
		}
	}
	if err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

// Close stops all servers.
func (k *Kubernetes) Close() (err error) {
	for _, s := range k.APIServers {
		err = errors.Join(err, s.Close())
	}
	return errors.Join(err, k.Etcd.Close())
}

func (k *Kubernetes) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return errors.Join(err,
		k.Etcd.WriteFile("accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))),
		k.Etcd.WriteFile("tokens.csv", KubernetesAdminToken+",admin,1,system:masters\n"+KubernetesAppToken+",app,2\n"))
}

func (k *Kubernetes) apiServer() Spec {
	return Spec{
		Name: "kube-apiserver",
		// It keeps nothing, and a clean shutdown would wait for every watch.
		StopSignal: syscall.SIGKILL,
		Command: func(s *Server) ([]string, error) {
			path, err := apiServerProgram.Find()
			return []string{
				path, "--etcd-servers=http://" + k.Etcd.Addr(), "--bind-address=" + Host, "--advertise-address=" + Host,
				"--secure-port=" + strconv.Itoa(s.Port), "--cert-dir=" + k.Etcd.Path("certs"), "--endpoint-reconciler-type=none",
				"--service-account-key-file=" + k.Etcd.Path("accounts.key"), "--service-account-signing-key-file=" + k.Etcd.Path("accounts.key"),
				"--service-account-issuer=https://" + ServerName, "--token-auth-file=" + k.Etcd.Path("tokens.csv"), "--authorization-mode=RBAC",
			}, err
		},
		Ready: func(ctx context.Context, s *Server) error {
			_, err := k.request(ctx, s, KubernetesAdminToken, http.MethodGet, "/readyz", "")
			if err != nil {
				_ = clock.Pause(ctx, 200*time.Millisecond) // Each probe costs the server a TLS handshake.
			}
			return err
		},
	}
}

// CAFile verifies the API servers.
func (k *Kubernetes) CAFile() string { return k.Etcd.Path("certs/apiserver.crt") }

// Admin sends one request, with a body of JSON or YAML, to the first API server. A patch is a merge patch.
func (k *Kubernetes) Admin(ctx context.Context, method, path, body string) ([]byte, error) {
	return k.request(ctx, k.APIServers[0], KubernetesAdminToken, method, path, body)
}

func (k *Kubernetes) request(ctx context.Context, s *Server, token, method, path, body string) ([]byte, error) {
	authority, err := os.ReadFile(k.CAFile())
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	req, err := http.NewRequestWithContext(ctx, method, "https://"+s.Addr()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	res, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, res.Status, answer)
	}
	return answer, err
}

// LeasesPath is that of a namespace's Leases.
func LeasesPath(namespace string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases"
}

// AddNamespace makes a namespace in which the application has these verbs on Leases, and no other right.
func (k *Kubernetes) AddNamespace(ctx context.Context, name string, verbs []string) error {
	listed, _ := json.Marshal(verbs) // Strings cannot fail.
	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + name
	for _, object := range []struct{ path, body string }{
		{"/api/v1/namespaces", `{metadata: {name: "` + name + `"}}`},
		{rbac + "/roles", `{metadata: {name: simba}, rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: ` + string(listed) + `}]}`},
		{rbac + "/rolebindings", `{metadata: {name: simba}, roleRef: {kind: Role, name: simba}, subjects: [{kind: User, name: app}]}`},
	} {
		if _, err := k.Admin(ctx, http.MethodPost, object.path, "---\n"+object.body); err != nil {
			return err
		}
	}
	return k.AwaitAccess(ctx, name, KubernetesAppToken)
}

// AwaitAccess waits until every API server lets a token list the Leases of a namespace.
func (k *Kubernetes) AwaitAccess(ctx context.Context, namespace, token string) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for _, s := range k.APIServers {
		for {
			_, err := k.request(ctx, s, token, http.MethodGet, LeasesPath(namespace), "")
			if err == nil {
				break
			}
			if clock.Pause(ctx, probeInterval) != nil {
				return err
			}
		}
	}
	return nil
}

// URL writes a kubeconfig that leads to an address, which may be a proxy's, and gives the store URL that names it.
func (k *Kubernetes) URL(addr, namespace, token string) (string, error) {
	file, err := os.CreateTemp(k.Etcd.Dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(file, `current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, namespace, addr, k.CAFile(), token)
	return "kubernetes:" + namespace + "?kubeconfig=" + file.Name(), errors.Join(err, file.Close())
}
