package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/simba-go/simba/backend"
)

func (s *session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	if s.life.Err() != nil {
		return backend.KeepAliveResult{}, errOver
	}
	if err := s.renew(ctx); err != nil {
		return backend.KeepAliveResult{}, err
	}
	res, err := s.takeStock(ctx, req)
	if err == nil {
		res.Remaining = s.client.Lease
		res.Recovery, err = s.guard.check(ctx, s.client, req.Loss)
	}
	return res, err
}

var errDeposed = errors.New("etcd: each renewal was answered by a leader that the cluster has replaced")

// renew extends the lease, and proves that this counts. A renewal does not pass through Raft, so
// a leader that is cut off answers it too, and a read from the others still finds the session.
// The proof is that the read has the renewal's term: then any other leader comes later, and
// begins by extending every lease in full.
func (s *session) renew(ctx context.Context) error {
	for range maxRounds {
		renewed, err := call(ctx, s.store, s.sendRenewal)
		if err != nil {
			return err
		}
		read, err := s.txn(ctx, &pb.TxnRequest{Success: []op{get(s.session(s.id))}})
		switch {
		case err != nil:
			return err
		case single(read.Responses[0]) == nil:
			return s.expire()
		case renewed.TTL > 0 && renewed.Header.RaftTerm == read.Header.RaftTerm:
			return nil
		}
		select {
		case stale := <-s.idleStream:
			stale.close() // The next one goes to another member.
		default:
		}
	}
	return errDeposed
}

// renewals is a stream to one member. It is kept, because the client logs in anew for each stream.
type renewals struct {
	pb.Lease_LeaseKeepAliveClient
	close context.CancelFunc
}

func (s *session) sendRenewal(ctx context.Context, conn connection) (*pb.LeaseKeepAliveResponse, error) {
	select {
	case kept := <-s.idleStream:
		// Its member may have restarted, or its login run out.
		if res, err := s.renewOn(ctx, kept); err == nil || ctx.Err() != nil {
			return res, err
		}
	default:
	}
	life, end := context.WithCancel(clientv3.WithRequireLeader(s.life))
	detach := context.AfterFunc(ctx, end)
	stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(life)
	if detach(); err != nil {
		end()
		return nil, err
	}
	return s.renewOn(ctx, &renewals{stream, end})
}

func (s *session) renewOn(ctx context.Context, stream *renewals) (*pb.LeaseKeepAliveResponse, error) {
	detach := context.AfterFunc(ctx, stream.close)
	_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: s.lease}) // Recv says why it failed.
	res, err := stream.Recv()
	if detach() && err == nil {
		select {
		case s.idleStream <- stream:
			return res, nil
		default:
		}
	}
	stream.close()
	return res, err
}

// takeStock finds all that the session has. The keys of its lease say where to look, but
// that list is not linearizable, so the names that the client speaks of are read as well.
func (s *session) takeStock(ctx context.Context, req backend.KeepAliveRequest) (res backend.KeepAliveResult, _ error) {
	attached, err := call(ctx, s.store, func(ctx context.Context, conn connection) (*pb.LeaseTimeToLiveResponse, error) {
		return pb.NewLeaseClient(conn).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: s.lease, Keys: true}, anySize)
	})
	if err != nil {
		return res, err
	}
	s.mu.Lock()
	granted := maps.Clone(s.unreleased)
	s.mu.Unlock()
	names := slices.AppendSeq(slices.Clone(req.Names), maps.Keys(granted))
	names = append(names, each(req.Tickets, func(t backend.Ticket) string { return t.Name })...)
	for _, key := range attached.Keys {
		if name, _, ok := split(s.names(), key); ok {
			names = append(names, name)
		} else if group, _, ok := split(s.groups(), key); ok {
			res.Groups = append(res.Groups, group)
		}
	}
	slices.Sort(names)
	records, err := s.readRecords(ctx, slices.Compact(names))
	if err != nil {
		return res, err
	}
	var toMove []*holding
	for _, r := range records {
		for _, t := range r.queue {
			// A request that landed twice may have left a second copy behind the first.
			if t.Session == s.id && r.find(s.id, t.ID) == t {
				res.Tickets = append(res.Tickets, t.Ticket)
			}
		}
		if token, known := granted[r.name]; known && !r.isHeldBy(s.id) {
			s.noteRelease(backend.Lease{Name: r.name, Token: token}) // This answer tells the client.
		}
		switch h := r.holding; {
		case h == nil || h.session != s.id:
		case !h.reserved:
			res.Leases = append(res.Leases, backend.Lease{Name: r.name, Token: h.token})
		default:
			res.Reserved = append(res.Reserved, backend.Lease{Name: r.name, Token: h.token})
			if h.kv.Lease == s.lease {
				toMove = append(toMove, h)
			}
		}
	}
	return res, s.letReservationsRunOut(ctx, toMove)
}
