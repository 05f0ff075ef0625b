//go:build unix

package e2e_test

import (
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// sharedCluster is slow to start, so each test has only a namespace of its own.
var sharedCluster struct {
	sync.Mutex
	*testserver.Kubernetes
}

func closeSharedCluster() {
	if sharedCluster.Kubernetes != nil {
		_ = sharedCluster.Close()
	}
}

func getSharedCluster(t *testing.T) *testserver.Kubernetes {
	sharedCluster.Lock()
	defer sharedCluster.Unlock()
	if sharedCluster.Kubernetes == nil {
		var err error
		sharedCluster.Kubernetes, err = testserver.StartKubernetes(t.Context(), 1)
		testserver.Check(t, err)
	}
	return sharedCluster.Kubernetes
}

func startKubernetes(t *testing.T) server {
	cluster := getSharedCluster(t)
	api := cluster.APIServers[0]
	urlOf := func(addr, namespace, token string) string {
		url, err := cluster.URL(addr, namespace, token)
		testserver.Check(t, err)
		return url
	}
	namespaceWith := func(t *testing.T, verbs ...string) (name, url string) {
		name = "shop-" + backend.NewSessionID()[:8]
		testserver.Check(t, cluster.AddNamespace(t.Context(), name, verbs))
		return name, urlOf(api.Addr(), name, testserver.KubernetesAppToken)
	}
	namespace, url := namespaceWith(t, testserver.LeaseVerbs...)
	return server{
		Server: api, url: url,
		urlThrough: func(addr string) string { return urlOf(addr, namespace, testserver.KubernetesAppToken) },
		refused: map[string]string{
			"Unauthorized": urlOf(api.Addr(), namespace, password),
			"forbidden":    urlOf(api.Addr(), "default", testserver.KubernetesAppToken),
		},
		more: func(t *testing.T) {
			t.Run("crashed holder", func(t *testing.T) { checkTryAfterCrash(t, e2e.NewSiteOn(t, url+"&clock-skew=0")) })
			t.Run("doctor", func(t *testing.T) {
				examine := func(url string) *e2e.Process {
					return e2e.NewSiteOn(t, url).Run("doctor", "--lease-duration", "10m", "--connect-timeout", "1m")
				}
				name, url := namespaceWith(t, testserver.LeaseVerbs...)
				examine(url).WantExit(0).AwaitOutput("stamps each write").AwaitOutput("Leases of names: 0")
				// On a machine that stalls, doctor may give up on the notice.
				if !e2e.Eventually(time.Minute, func() bool { return strings.Contains(examine(url).Stdout(), "hear of a release") }) {
					t.Error("doctor never hears of a release")
				}
				_, err := cluster.Admin(t.Context(), http.MethodPatch, testserver.LeasesPath(name)+"/simba--marker", `{"metadata":{"managedFields":[{}]}}`)
				testserver.Check(t, err)
				examine(url).AwaitOutput("time is hidden")
				for _, verb := range []string{"create", "update", "delete", "watch"} {
					_, url := namespaceWith(t, strings.Fields(strings.Replace(strings.Join(testserver.LeaseVerbs, " "), verb, "", 1))...)
					examine(url).AwaitOutput(map[bool]string{true: "Grant watch", false: "cannot " + verb + " resource"}[verb == "watch"])
				}
			})
		},
	}
}

// checkTryAfterCrash has only processes that live for a moment, and so none sees the lease run out.
func checkTryAfterCrash(t *testing.T, s *e2e.Site) {
	holder := s.StartProbe("lock crashed --lease-duration 3s")
	s.AwaitEntry("start", 1)
	holder.Signal(syscall.SIGKILL).Wait()
	if !e2e.Eventually(time.Minute, func() bool {
		return s.Shell("simba lock -n crashed -- echo taken; sleep 0.3").Stdout() == "taken\n"
	}) {
		t.Error("no try got the name of a crashed holder")
	}
}
