package etcd_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/etcd"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func (s session) wantWait(cause backend.RecoveryCause) {
	s.t.Helper()
	var refusal *backend.RecoveringError
	eventually(s.t, func() error {
		answer, err := s.try("job")
		if err == nil {
			s.t.Fatalf("Acquire = %+v, want a wait", answer)
		} else if errors.As(err, &refusal) {
			return nil
		}
		return err
	})
	if refusal.Recovery.Cause != cause || refusal.Recovery.Remaining <= 0 {
		s.t.Errorf("the recovery is %+v, want the cause %s", refusal.Recovery, cause)
	}
}

func TestAnOlderCopyOfTheData(t *testing.T) {
	t.Parallel()
	server := testserver.StartForTest(t, testserver.Etcd())
	client := connect(t, server.Addr())
	survivor := open(t, etcd.New(client), long)
	survivor.release(survivor.win("job"))
	data, backup := server.Path(testserver.EtcdData), server.Path("backup")
	must(t, errors.Join(server.Kill(), os.CopyFS(backup, os.DirFS(data)), server.Restart(t.Context())))
	eventually(t, func() error { return survivor.keepsAlive() })
	for range 20 {
		survivor.release(survivor.win("job"))
	}
	forgotten := survivor.win("job")
	must(t, errors.Join(server.Kill(), os.RemoveAll(data), os.Rename(backup, data), server.Restart(t.Context())))

	// This one knows nothing of the loss, so only its token protects it.
	newcomer := open(t, etcd.New(connect(t, server.Addr())), long)
	next := newcomer.win("job")
	if newcomer.release(next); next.Token <= forgotten.Token {
		t.Errorf("the token %d came after %d", next.Token, forgotten.Token)
	}
	survivor.wantWait(backend.CauseWritesLost)
	open(t, etcd.New(client), long).wantWait(backend.CauseWritesLost)
}

// plantMarker writes the keys of the storage format, as a node with another clock would.
func plantMarker(t *testing.T, client *clientv3.Client, prefix, server, cause string, at time.Time) {
	from, until := at.UnixMilli(), at.Add(time.Minute).UnixMilli()
	_, err := client.Txn(t.Context()).Then(
		clientv3.OpPut(prefix+"/recovery/marker", fmt.Sprintf(
			`{"created":1,"written":1,"server":%q,"lease":1000,"lease_until":1,"cause":%q,"lost_by":%d,"wait_from":%[3]d,"wait_until":%d}`, server, cause, from, until)),
		clientv3.OpPut(prefix+"/recovery/gate", fmt.Sprintf("%019d", until)),
	).Commit()
	must(t, err)
}

func serverOf(t *testing.T, client *clientv3.Client, otherCluster, laterTerms uint64) string {
	res, err := client.Get(t.Context(), "any")
	must(t, err)
	return fmt.Sprintf("%x-%d", res.Header.ClusterId^otherCluster, res.Header.RaftTerm+laterTerms)
}

func TestANewProcessNoticesARestoredSnapshot(t *testing.T) {
	t.Parallel()
	client := connect(t, shared.Get(t).Addr())
	for _, server := range []string{serverOf(t, client, 1, 0), serverOf(t, client, 0, 1)} {
		prefix := newPrefix()
		plantMarker(t, client, prefix, server, "", time.Now().Add(-time.Hour))
		open(t, etcd.New(client, etcd.WithPrefix(prefix)), long).wantWait(backend.CauseServerChanged)
	}
}

func TestAWaitIsTimedByEtcdAndNotByTheNodesClocks(t *testing.T) {
	t.Parallel()
	client := connect(t, shared.Get(t).Addr())
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		prefix := newPrefix()
		plantMarker(t, client, prefix, serverOf(t, client, 0, 0), string(backend.CauseWritesLost), time.Now().Add(skew))
		_, err := client.Put(t.Context(), prefix+"/recovery/waiting", "")
		must(t, err)
		s := open(t, etcd.New(client, etcd.WithPrefix(prefix)), time.Minute)
		s.wantWait(backend.CauseWritesLost)
		_, err = client.Delete(t.Context(), prefix+"/recovery/waiting")
		must(t, err)
		s.win("job")
	}
}

func TestTokensRiseOnANodeWhoseClockIsBehind(t *testing.T) {
	t.Parallel()
	client, prefix := connect(t, shared.Get(t).Addr()), newPrefix()
	s := open(t, etcd.New(client, etcd.WithPrefix(prefix)), long)
	if first := s.win("other"); time.Since(time.UnixMicro(first.Token)).Abs() > long {
		t.Errorf("the token %d is not the time", first.Token)
	}
	last := time.Now().Add(time.Hour).UnixMicro()
	_, err := client.Put(t.Context(), prefix+"/floors/0f8", fmt.Sprintf("%019d", last))
	must(t, err)
	held := s.win("job")
	s.release(held)
	share, err := s.Queuer.Queue(t.Context(), backend.QueueRequest{Tickets: []backend.TicketRequest{
		{Ticket: backend.Ticket{Name: "job", ID: 1, Shared: true}, New: true, Take: true},
	}})
	if must(t, err); held.Token != last+1 || share.Answers[0].Token != last+2 {
		t.Errorf("after %d came %d and %+v", last, held.Token, share.Answers[0])
	}
}
