package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

const (
	// pollPerName lets a node that waits for 2,000 names read them every 20 s.
	pollPerName = 10 * time.Millisecond
	// tidyLimit is how long a session that failed to open waits for its lease to be revoked.
	tidyLimit = time.Second
)

// session is one etcd lease, and the keys that are attached to it.
type session struct {
	*store
	*watcher
	id     string
	lease  int64
	client recovery.Client

	// life ends when the session is closed or found to be over, so that not even a restore revives it.
	life context.Context
	end  context.CancelFunc
	// idleStream has a stream for renewals that is not in use, if there is one.
	idleStream chan *renewals

	mu sync.Mutex
	// unreleased has the token of each grant that was neither released nor found lost.
	unreleased map[string]int64
}

func (s *store) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	if s.invalid != nil {
		return backend.OpenResult{}, backend.Refused(s.invalid)
	}
	if err := s.checkVersion(ctx); err != nil {
		return backend.OpenResult{}, err
	}
	client := recovery.ClientOf(req)
	recovered, err := s.guard.check(ctx, client, req.Loss)
	if err != nil {
		return backend.OpenResult{}, err
	}
	lease, err := s.grantLease(ctx, req.LeaseDuration)
	if err != nil {
		return backend.OpenResult{}, err
	}
	opened := &session{store: s, id: backend.NewSessionID(), lease: lease.ID, client: client, idleStream: make(chan *renewals, 1), unreleased: map[string]int64{}}
	opened.life, opened.end = context.WithCancel(context.Background())
	opened.watcher = newWatcher(opened, req.Notify)
	if _, err := s.run(ctx, put(s.session(opened.id), backend.EncodeMetadata(req.Metadata), lease.ID)); err != nil {
		ctx, cancel := context.WithTimeout(ctx, tidyLimit)
		defer cancel()
		_ = opened.Close(ctx) // Otherwise it runs out.
		return backend.OpenResult{}, err
	}
	return backend.OpenResult{
		Session: opened, Abilities: backend.AbilitiesOf(opened), Remaining: req.LeaseDuration,
		FullBatch: grantBatch, PollPerName: pollPerName, Recovers: true, Recovery: recovered,
	}, nil
}

// grantLease lets etcd choose the id, since it would grant one of ours again after its expiry.
func (s *store) grantLease(ctx context.Context, atLeast time.Duration) (*pb.LeaseGrantResponse, error) {
	return call(ctx, s, func(ctx context.Context, conn connection) (*pb.LeaseGrantResponse, error) {
		return pb.NewLeaseClient(conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64((atLeast + time.Second - 1) / time.Second)})
	})
}

func (s *session) ID() string { return s.id }

var errOver = fmt.Errorf("etcd: %w", backend.ErrSessionExpired)

func (s *session) expire() error {
	s.end()
	return errOver
}

var errGateMoved = errors.New("etcd: the store's recovery marker changed during the call")

// write carries out operations if the session lives. A grant also gives the gate that it
// must find unchanged, and fails with errGateMoved otherwise.
func (s *session) write(ctx context.Context, gate condition, ops ...op) (reply, error) {
	if s.life.Err() != nil {
		return reply{}, errOver
	}
	own := s.session(s.id)
	req := &pb.TxnRequest{Compare: []condition{present(own)}, Success: ops, Failure: []op{get(own)}}
	if gate != nil {
		req.Compare = append(req.Compare, gate)
	}
	res, err := s.txn(ctx, req)
	switch {
	case errors.Is(err, rpctypes.ErrLeaseNotFound), err == nil && !res.Succeeded && single(res.Responses[0]) == nil:
		return res, s.expire()
	case err == nil && !res.Succeeded:
		return res, errGateMoved
	}
	return res, err
}

func (s *session) Join(ctx context.Context, req backend.MembershipRequest) error {
	joins := each(req.Groups, func(group string) op { return put(s.group(group)+s.id, "", s.lease) })
	return inParallel(ctx, chunks(joins, maxOps), func(ctx context.Context, _ int, part []op) error {
		_, err := s.write(ctx, nil, part...)
		return err
	})
}

func (s *session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	_, err := s.run(ctx, each(req.Groups, func(group string) op { return remove(s.group(group) + s.id) })...)
	return err
}

func (s *session) Close(ctx context.Context) error {
	s.end()
	s.awaitStop()
	return s.revokeLease(ctx, s.lease)
}

func (s *store) revokeLease(ctx context.Context, id int64) error {
	_, err := call(ctx, s, func(ctx context.Context, conn connection) (*pb.LeaseRevokeResponse, error) {
		return pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: id})
	})
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return nil
	}
	return err
}
