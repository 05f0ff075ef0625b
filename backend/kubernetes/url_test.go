package kubernetes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

func writeKubeconfig(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(path, []byte(`current-context: usual
contexts:
- {name: usual, context: {cluster: a, user: u, namespace: shop}}
- {name: "admin@b", context: {cluster: b, user: u}}
- {name: "arn:aws:eks:eu-west-1:1:cluster/b", context: {cluster: b, user: u}}
clusters:
- {name: a, cluster: {server: "https://a.invalid:6443"}}
- {name: b, cluster: {server: "https://me:hunter2@b.invalid"}}
users: [{name: u, user: {token: hunter2}}]
`), 0o600))
	return path
}

func TestURLsFindTheClusterAsKubectlDoes(t *testing.T) {
	path := writeKubeconfig(t)
	describe := func(url string) string {
		store := must[backend.Owned](t)(backend.Open(url))
		defer store.Close()
		return store.(backend.Describer).Describe().Store
	}
	equal(t, "the store of a URL that names the file", describe("kubernetes:?kubeconfig="+path), "kubernetes:shop at https://a.invalid:6443")
	t.Setenv("KUBECONFIG", path)
	for url, want := range map[string]string{
		"kubernetes":                  "kubernetes:shop at https://a.invalid:6443",
		"Kubernetes:":                 "kubernetes:shop at https://a.invalid:6443",
		"kubernetes:?context=admin@b": "kubernetes:default at https://b.invalid",
		"kubernetes:jobs?context=arn:aws:eks:eu-west-1:1:cluster/b":            "kubernetes:jobs at https://b.invalid",
		"kubernetes:jobs?prefix=a&clock-skew=1s&keep-names=1h&recovery-wait=0": "kubernetes:jobs at https://a.invalid:6443",
	} {
		equal(t, "the store of "+url, describe(url), want)
	}
	equal(t, "a URL as it is shown", backend.Redact("kubernetes:jobs?context=prod&token=hunter2"), "kubernetes:jobs?context=prod&xxxxx")
}

func TestBadURLsAreRefused(t *testing.T) {
	_, err := backend.Open("kubernetes:")
	wantError(t, err, nil, "no kubeconfig names a cluster")
	t.Setenv("KUBECONFIG", writeKubeconfig(t))
	for url, cause := range map[string]string{
		"kubernetes://api.invalid:6443/shop":      "no slashes",
		"kubernetes:me:hunter2@shop":              "no slashes",
		"kubernetes:Shop":                         "the namespace",
		"kubernetes:?namespace=shop":              `unknown parameter "namespace"`,
		"kubernetes:?token=hunter2":               `unknown parameter "token"`,
		"kubernetes:?contxt=usual":                "did you mean context",
		"kubernetes:?context=gone":                "gone",
		"kubernetes:?context=usual&context=other": "twice",
		"kubernetes:?kubeconfig=/no/such/file":    "no such file",
		"kubernetes:?prefix=a--b":                 "prefix",
		"kubernetes:?clock-skew=-1s":              "clock-skew",
		"kubernetes:?clock-skew=5":                "a duration",
		"kubernetes:?tls-ca-file=ca.pem":          "TLS is set in the kubeconfig",
	} {
		_, err := backend.Open(url)
		if wantError(t, err, nil, cause); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}
