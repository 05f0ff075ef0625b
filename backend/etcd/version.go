package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/simba-go/simba/backend"
)

// checkVersion asks one member, the first time that a session opens.
func (s *store) checkVersion(ctx context.Context) error {
	if s.versionIsOK.Load() {
		return nil
	}
	member, err := call(ctx, s, askStatus)
	if err == nil {
		err = judgeVersion(member.Version)
	} else if errors.Is(err, rpctypes.ErrPermissionDenied) {
		err = nil // Only releases of 3.6 keep their status to root.
	}
	s.versionIsOK.Store(err == nil)
	return err
}

func askStatus(ctx context.Context, conn connection) (*pb.StatusResponse, error) {
	return pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
}

// judgeVersion refuses a server whose former leader may revoke live leases, which no client can guard against.
func judgeVersion(text string) error {
	v := make([]int, 3)
	_, err := fmt.Sscanf(text, "%d.%d.%d", &v[0], &v[1], &v[2])
	from := func(least ...int) bool { return slices.Compare(v, least) >= 0 }
	if err == nil && (from(3, 5, 13) || from(3, 4, 31) && !from(3, 5, 0)) {
		return nil
	}
	return backend.Refused(fmt.Errorf("etcd %s may revoke a live lease after its leader has stalled, which would give two holders; "+
		"upgrade it to 3.4.31, 3.5.13, 3.6 or later", text))
}
