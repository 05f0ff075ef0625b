package formattest

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"os"
	"testing"

	_ "github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/internal/testing/testserver"
)

// zooKeeperData is frozen whole, since tokens are the server's transaction ids.
// A server that starts on it gives each session its full timeout again.
const zooKeeperData = "version-2"

func startZooKeeper(t *testing.T, frozen []byte) running {
	spec := testserver.ZooKeeper(testserver.ZooKeeperOptions{MaxSession: longLease})
	if frozen != nil {
		files, err := zip.NewReader(bytes.NewReader(frozen), int64(len(frozen)))
		must(t, err)
		prepare := spec.Prepare
		spec.Prepare = func(ctx context.Context, s *testserver.Server) error {
			return errors.Join(prepare(ctx, s), os.CopyFS(s.Path(zooKeeperData), files))
		}
	}
	server := testserver.StartForTest(t, spec)
	return running{url: "zookeeper://" + server.Addr() + "/simba", servers: []*testserver.Server{server}}
}

func freezeZooKeeper(t *testing.T, store running, _ string) []byte {
	server := store.servers[0]
	must(t, server.Freeze())
	var frozen bytes.Buffer
	files := zip.NewWriter(&frozen)
	must(t, errors.Join(files.AddFS(os.DirFS(server.Path(zooKeeperData))), files.Close(), server.Thaw()))
	return frozen.Bytes()
}
