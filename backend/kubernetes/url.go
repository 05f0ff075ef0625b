package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/storeurl"
)

const (
	scheme              = "kubernetes"
	kubeconfigParameter = "kubeconfig"
	contextParameter    = "context"
	prefixParameter     = "prefix"
	skewParameter       = "clock-skew"
)

var (
	parameters = []string{kubeconfigParameter, contextParameter, prefixParameter, skewParameter}

	errForm      = errors.New("write kubernetes: or kubernetes:NAMESPACE, with no slashes; the server comes from a kubeconfig or from the pod")
	errNoCluster = errors.New("this is no pod, and no kubeconfig names a cluster: set KUBECONFIG, or add ?kubeconfig=PATH")
)

func init() { backend.Register(scheme, openURL) }

func openURL(text string) (backend.Owned, error) {
	namespace, query, _ := strings.Cut(strings.TrimPrefix(text[len(scheme):], ":"), "?")
	if strings.ContainsAny(namespace, "/:@") {
		return nil, errForm
	}
	// A context is often named USER@CLUSTER, which elsewhere would be the end of a password.
	u, err := backend.ParseURL(scheme + "://?" + strings.ReplaceAll(query, "@", "%40"))
	if err != nil {
		return nil, err
	}
	if err := storeurl.RefuseRepeats(u.Params, parameters...); err != nil {
		return nil, err
	}
	path, context := storeurl.Take(u.Params, kubeconfigParameter), storeurl.Take(u.Params, contextParameter)
	given := defaultSettings()
	given.prefix = cmp.Or(storeurl.Take(u.Params, prefixParameter), given.prefix)
	if err := cmp.Or(
		storeurl.TakeAs(u.Params, skewParameter, "a duration such as 5s", time.ParseDuration, &given.clockSkew),
		storeurl.TakeCommon(u.Params, &given.recoveryWait, &given.retention),
	); err != nil {
		return nil, err
	}
	if _, tls := storeurl.TakeAny(u.Params, "tls", "tls-ca-file", "tls-cert-file", "tls-key-file", "tls-server-name"); tls != "" {
		return nil, errors.New("TLS is set in the kubeconfig, and not in the URL")
	}
	ignored, err := storeurl.Rules{Known: parameters}.Sift(u)
	if err != nil {
		return nil, err
	}
	config, usual, err := findCluster(path, context)
	if err != nil {
		return nil, err
	}
	namespace = cmp.Or(namespace, usual)
	s := newStore(config, namespace, given)
	if err := s.Validate(); err != nil {
		return nil, err
	}
	where := url.URL{Scheme: s.api.leases.Scheme, Host: s.api.leases.Host}
	return owned{s, backend.Description{Store: fmt.Sprintf("%s:%s at %s", scheme, namespace, &where), Ignored: ignored}}, nil
}

// findCluster also gives the namespace of the context or of the pod.
func findCluster(path, context string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false // Migrating would write files.
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errNoCluster
	} else if err != nil {
		return nil, "", err
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true // It belongs to the program, or to the command under the lock.
	}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}
