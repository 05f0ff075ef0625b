package doctor

import (
	"context"
	"fmt"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

// manyLeases is where lists of them begin to weigh on an API server.
const manyLeases = 5000

type kubernetesServer struct {
	anyServer
	leases storeconn.Kubernetes
	Options
}

func (s kubernetesServer) checks() []Probe { return []Probe{{"takeover", s.takeover}} }

func (s kubernetesServer) takeover(ctx context.Context) Finding {
	switch stamped, err := s.leases.StampsWrites(ctx); {
	case err != nil:
		return unknown(err, notTried.Fix)
	case !stamped:
		return Finding{Warn, "the API server's time is hidden, so only a process that waits for a whole lease can follow a crashed holder, and `simba lock -n` cannot",
			"Let no webhook or proxy strip metadata.managedFields from Leases, or the Date header from answers."}
	}
	return fine("the API server stamps each write, so a new process can tell that a holder has crashed")
}

func (kubernetesServer) hints() (name, fix string) {
	return "watch", "Grant watch on leases, and let no proxy buffer the API server's answers."
}

func (kubernetesServer) grants() string {
	return "Create the namespace, and bind to this account a Role with get, list, watch, create, update and delete on leases in the group coordination.k8s.io."
}

func (s kubernetesServer) records(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, s.StepTimeout)
	defer cancel()
	n, err := s.leases.CountLeases(ctx)
	found := judgeRecords(s, "Leases of names", int64(n), err)
	if n >= manyLeases {
		found.Status, found.Fix = Warn, "Shorten keep-names, or move names that come from data to another store. Names that have a checkpoint or a run record stay."
	}
	return found
}

func (s kubernetesServer) mendStamp(name string, token int64) string {
	return fmt.Sprintf("While nobody holds %q, run kubectl edit lease %s, and set the token in the annotation simba/record to %d.", name, s.leases.LeaseOf(name), token)
}

func (s kubernetesServer) forget(ctx context.Context, name string) error {
	return s.leases.DeleteName(ctx, name)
}
