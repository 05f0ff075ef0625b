package kubernetes_test

import (
	"context"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/backendtest"
	"github.com/simba-go/simba/backend/kubernetes"
)

var largeBatch = flag.Int("large-batch", 64, "the names in the conformance suite's largest batch; 1024 takes 7,000 writes")

// slack is for a reader that comes late, and compares two times that are both cut down to seconds.
const slack = 2 * time.Second

type operable interface {
	backend.Backend
	backend.Validator
	backend.Lister
	backend.Breaker
}

// apart opens each session in a backend of its own, so that no two share what they have seen.
type apart struct {
	operable
	connect func() backend.Backend
}

func (a apart) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	return a.connect().OpenSession(ctx, req)
}

// asInTheExample applies the example's manifests, and gives the site as its service account finds it.
func asInTheExample(t *testing.T) site {
	s := newSite(t)
	paths := map[string]string{
		"ServiceAccount": "/api/v1/namespaces/*/serviceaccounts",
		"Role":           "/apis/rbac.authorization.k8s.io/v1/namespaces/*/roles",
		"RoleBinding":    "/apis/rbac.authorization.k8s.io/v1/namespaces/*/rolebindings",
		"Deployment":     "/apis/apps/v1/namespaces/*/deployments",
	}
	create := func(path, body string) []byte {
		path = strings.Replace(path, "*", s.namespace, 1) + "?fieldValidation=Strict"
		return must[[]byte](t)(s.cluster.Admin(t.Context(), http.MethodPost, path, body))
	}
	for manifest := range strings.SplitSeq(string(must[[]byte](t)(os.ReadFile("../../examples/agent/kubernetes.yaml"))), "\n---\n") {
		create(paths[regexp.MustCompile(`(?m)^kind: (\w+)`).FindStringSubmatch(manifest)[1]], manifest)
	}
	var issued struct{ Status struct{ Token string } }
	check(t, json.Unmarshal(create(paths["ServiceAccount"]+"/simba-agent/token", "spec: {}"), &issued))
	s.token = issued.Status.Token
	check(t, s.cluster.AwaitAccess(t.Context(), s.namespace, s.token))
	return s
}

func TestConformance(t *testing.T) {
	s := asInTheExample(t)
	backendtest.Run(t, func(*testing.T) backend.Backend {
		connect := func() backend.Backend { return s.connect(kubernetes.WithClockSkew(0)) }
		return apart{connect().(operable), connect}
	},
		backendtest.WithClockTokens(), backendtest.WithLargeBatch(*largeBatch), backendtest.WithLeaseDuration(2*time.Second),
		backendtest.WithExpirySlack(slack))
}

func TestRecoveryConformance(t *testing.T) {
	t.Parallel()
	backendtest.RunRecovery(t, func(t *testing.T) backendtest.Forgetful {
		s := newSite(t)
		return backendtest.Forgetful{
			Connect: func() backend.Backend { return s.connect(kubernetes.WithClockSkew(0)) },
			Forget:  func() { s.admin(http.MethodDelete, "", "") },
		}
	}, backendtest.WithClockTokens(), backendtest.WithLeaseDuration(2*time.Second), backendtest.WithExpirySlack(slack))
}
