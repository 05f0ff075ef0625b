package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// guard keeps grants back after a loss of writes. It is the store's [recovery.Source].
//
// etcd tells no time, so the marker has the nodes' times. Those may differ, so a wait also
// has a key on an etcd lease of its length, and lasts until that key is gone.
type guard struct {
	store  *store
	keeper *recovery.Keeper
	wait   recovery.Wait

	// timedOut is the WaitUntil of the latest marker that was seen without that key.
	timedOut atomic.Int64
	// behind is how many milliseconds this node's clock has proved to be behind the one that began a wait.
	behind atomic.Int64
}

func newGuard(s *store, wait recovery.Wait) *guard {
	g := &guard{store: s, wait: wait}
	g.keeper = recovery.NewKeeper(g, wait)
	return g
}

// storedMarker is the marker's format.
type storedMarker struct {
	Created    int64                 `json:"created"`
	Written    int64                 `json:"written"`
	Server     string                `json:"server"`
	Lease      int64                 `json:"lease"`
	LeaseUntil int64                 `json:"lease_until"`
	Cause      backend.RecoveryCause `json:"cause"`
	LostBy     int64                 `json:"lost_by"`
	WaitFrom   int64                 `json:"wait_from"`
	WaitUntil  int64                 `json:"wait_until"`
}

// serverFormat has the cluster's id and its Raft term. A restore begins the terms anew.
const serverFormat = "%x-%d"

func (g *guard) Look(ctx context.Context) (recovery.Sight, error) {
	s := g.store
	res, err := s.txn(ctx, &pb.TxnRequest{Success: []op{get(s.marker()), get(s.gate()), get(s.waiting())}})
	if err != nil {
		return recovery.Sight{}, err
	}
	marker, gate, waiting := single(res.Responses[0]), single(res.Responses[1]), single(res.Responses[2])
	var stored storedMarker
	seen := recovery.Sight{Server: fmt.Sprintf(serverFormat, res.Header.ClusterId, res.Header.RaftTerm), Instance: strconv.FormatInt(revisionOf(marker), 10)}
	var cluster, term uint64
	if marker != nil && json.Unmarshal(marker.Value, &stored) == nil {
		seen.Marker = recovery.Marker(stored)
		_, _ = fmt.Sscanf(stored.Server, serverFormat, &cluster, &term) // What cannot be read is another cluster.
	}
	switch m := seen.Marker; {
	case marker == nil && gate == nil:
	case m.Created == 0 || gate == nil || string(gate.Value) != sortable(m.WaitUntil):
		seen.Suspicion = backend.CauseWritesLost // Someone has edited the keys.
	case cluster != res.Header.ClusterId || term > res.Header.RaftTerm:
		seen.Suspicion = backend.CauseServerChanged
	}

	passed := seen.Marker.WaitFrom
	if waiting == nil {
		passed = seen.Marker.WaitUntil
		g.timedOut.Store(passed)
	}
	now := time.Now().UnixMilli()
	if seen.Marker.Cause != "" && passed-now > g.behind.Load() {
		g.behind.Store(passed - now)
	}
	seen.Now = now + g.behind.Load()
	return seen, nil
}

func (g *guard) Replace(ctx context.Context, seen recovery.Sight, next recovery.Marker) (bool, error) {
	s := g.store
	value, encodeErr := json.Marshal(storedMarker(next))
	revision, err := strconv.ParseInt(seen.Instance, 10, 64)
	if err = errors.Join(encodeErr, err); err != nil {
		return false, err
	}
	ops := []op{put(s.marker(), string(value), forGood)}
	if next.WaitUntil != seen.Marker.WaitUntil {
		ops = append(ops, put(s.gate(), sortable(next.WaitUntil), forGood))
		if next.Cause != "" {
			timer, err := s.grantLease(ctx, time.Duration(next.WaitUntil-next.WaitFrom)*time.Millisecond)
			if err != nil {
				return false, err
			}
			ops = append(ops, put(s.waiting(), "", timer.ID))
		}
	}
	res, err := s.txn(ctx, &pb.TxnRequest{Compare: []condition{writtenAt(s.marker(), revision)}, Success: ops})
	return err == nil && res.Succeeded, err
}

// check is [recovery.Keeper.Check], which it also tells of a revision that went back.
func (g *guard) check(ctx context.Context, client recovery.Client, loss *backend.Loss) (backend.Recovery, error) {
	recovered, err := g.keeper.Check(ctx, client, loss)
	if own, done := g.store.history.loss(); err == nil && own != nil {
		if recovered, err = g.keeper.Check(ctx, client, own); err == nil {
			done()
		}
	}
	if err != nil || recovered.Cause == "" {
		return recovered, err
	}
	_, err = g.pass(ctx, client)
	if refusal, ok := errors.AsType[*backend.RecoveringError](err); ok {
		return refusal.Recovery, nil
	}
	recovered.Remaining = 0
	return recovered, err
}

// timerSlack is about how long etcd takes to remove the key of a lease that has run out.
const timerSlack = time.Second

// pass is [recovery.Keeper.Admit], and also waits for etcd's timer unless the wait is the client's own choice.
func (g *guard) pass(ctx context.Context, client recovery.Client) (recovery.Pass, error) {
	pass, err := g.keeper.Admit(ctx, client)
	if client.Scratch || g.wait != (recovery.Wait{}) {
		return pass, err
	}
	if err == nil && pass.Recovery.Cause != "" && g.timedOut.Load() != pass.WaitUntil {
		if _, err = g.keeper.Check(ctx, client, nil); err == nil && g.timedOut.Load() != pass.WaitUntil {
			err = &backend.RecoveringError{Recovery: pass.Recovery}
		}
	}
	if refusal, ok := errors.AsType[*backend.RecoveringError](err); ok {
		refusal.Recovery.Remaining += timerSlack
	}
	return pass, err
}

// admit calls grant unless the store is in the wait of a recovery, and again if one may have begun meanwhile.
func (g *guard) admit(ctx context.Context, client recovery.Client, grant func(gate condition) error) (backend.Recovery, error) {
	for range maxRounds {
		pass, err := g.pass(ctx, client)
		if err != nil {
			return backend.Recovery{}, err
		}
		err = grant(valueIs(g.store.gate(), pb.Compare_EQUAL, sortable(pass.WaitUntil)))
		// A grant from a store that has gone back is not passed on. The next keep-alive finds it, and frees it.
		if loss, _ := g.store.history.loss(); !errors.Is(err, errGateMoved) && (err != nil || loss == nil) {
			return pass.Recovery, err
		}
		if _, err := g.check(ctx, client, nil); err != nil {
			return backend.Recovery{}, err
		}
	}
	return backend.Recovery{}, errGateMoved
}
