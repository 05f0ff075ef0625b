package etcd_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/etcd"
)

func TestAServerWhoseLeasesAreUnsafeIsRefused(t *testing.T) {
	t.Parallel()
	for version, safe := range map[string]bool{
		"3.3.27": false, "3.4.23": false, "3.4.30": false, "3.5.0": false, "3.5.12": false, "unknown": false,
		"3.4.31": true, "3.5.13": true, "3.6.0-rc.1": true, "3.10.0": true, "4.0.0": true,
	} {
		client := connectWith(t, []string{shared.Get(t).Addr()}, grpc.WithChainUnaryInterceptor(
			func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
				err := invoke(ctx, method, req, reply, conn, opts...)
				if status, ok := reply.(*pb.StatusResponse); ok {
					status.Version = version
				}
				return err
			}))
		res, err := etcd.New(client, etcd.WithPrefix(newPrefix())).OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: long})
		if safe {
			must(t, err)
			must(t, res.Session.Close(t.Context()))
		} else if !errors.Is(err, backend.ErrRefused) || !strings.Contains(err.Error(), version) {
			t.Errorf("the version %s gave the error %v", version, err)
		}
	}
}
