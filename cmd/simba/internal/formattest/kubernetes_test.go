package formattest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	_ "github.com/simba-go/simba/backend/kubernetes"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const namespace = "frozen"

// leaseObject is what a backup keeps of a Lease.
type leaseObject struct {
	Metadata struct {
		Name        string            `json:"name"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec"`
}

func startKubernetes(t *testing.T, frozen []byte) running {
	cluster, err := testserver.StartKubernetes(t.Context(), 1)
	testserver.Check(t, err)
	t.Cleanup(func() { cluster.Close() })
	must(t, cluster.AddNamespace(t.Context(), namespace, testserver.LeaseVerbs))
	if frozen != nil {
		var leases []json.RawMessage
		must(t, json.Unmarshal(frozen, &leases))
		for _, lease := range leases {
			_, err := cluster.Admin(t.Context(), http.MethodPost, testserver.LeasesPath(namespace), string(lease))
			must(t, err)
		}
	}
	url, err := cluster.URL(cluster.APIServers[0].Addr(), namespace, testserver.KubernetesAppToken)
	must(t, err)
	return running{url: url, kubernetes: cluster}
}

// freezeKubernetes leaves out the other sessions, as a client does that has judged them over.
func freezeKubernetes(t *testing.T, store running, survivor string) []byte {
	answer, err := store.kubernetes.Admin(t.Context(), http.MethodGet, testserver.LeasesPath(namespace), "")
	must(t, err)
	var list struct{ Items []leaseObject }
	must(t, json.Unmarshal(answer, &list))
	frozen, err := json.MarshalIndent(slices.DeleteFunc(list.Items, func(lease leaseObject) bool {
		return lease.Metadata.Labels["simba/kind"] == "session" && !strings.HasSuffix(lease.Metadata.Name, survivor)
	}), "", "\t")
	must(t, err)
	return append(frozen, '\n')
}
