package etcd

import (
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
)

func (s *session) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	parts := chunks(req.Leases, maxOps)
	lost := make([][]string, len(parts))
	err := inParallel(ctx, parts, func(ctx context.Context, n int, part []backend.Lease) error {
		isFirst := each(part, s.noteRelease)
		res, err := s.txn(ctx, &pb.TxnRequest{Success: each(part, func(l backend.Lease) op {
			key := s.holder(l.Name)
			free := []op{remove(key)}
			return nested(&pb.TxnRequest{
				Compare: []condition{s.holds(l)},
				Success: free,
				Failure: []op{onlyIf(valueIs(key, pb.Compare_EQUAL, holdingPrefix(l.Token, s.id)+reservedWord), free...)},
			})
		})})
		if err != nil {
			return err
		}
		for i, l := range part {
			ifHeld := res.Responses[i].GetResponseTxn()
			if !ifHeld.Succeeded && (isFirst[i] && !res.repeated || ifHeld.Responses[0].GetResponseTxn().Succeeded) {
				lost[n] = append(lost[n], l.Name)
			}
		}
		return nil
	})
	return backend.ReleaseResult{Lost: slices.Concat(lost...)}, err
}

// noteRelease says whether this is the first release of a grant.
func (s *session) noteRelease(l backend.Lease) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, known := s.unreleased[l.Name]
	if known && token == l.Token {
		delete(s.unreleased, l.Name)
	}
	return known && token == l.Token
}

var errContended = errors.New("etcd: the record keeps changing")

// Break with Reserve only marks the holder's key, which stays on the holder's etcd lease.
// So it outlasts every promise made to the holder, even if this process ends at once.
func (s *store) Break(ctx context.Context, req backend.BreakRequest) (res backend.BreakResult, _ error) {
	for range maxRounds {
		records, err := s.readRecords(ctx, []string{req.Lease.Name})
		if err != nil {
			return backend.BreakResult{}, err
		}
		var kv keyValue
		var marked string
		r := records[0]
		if h := r.holding; h != nil && h.token == req.Lease.Token {
			kv, marked = h.kv, holdingPrefix(h.token, h.session)+reservedWord
			if h.reserved = true; req.Reserve {
				res.ReservedBy = h.holder().Session
			}
		}
		for _, t := range r.queue {
			if t.Token != 0 && t.Token == req.Lease.Token {
				t.Revoked = true
				kv, marked = t.kv, t.encode()
			}
		}
		if kv == nil {
			return backend.BreakResult{Freed: res.Freed}, r.damage
		}
		change := remove(string(kv.Key))
		if req.Reserve {
			change = put(string(kv.Key), marked, kv.Lease)
		}
		done, err := s.txn(ctx, &pb.TxnRequest{Compare: []condition{unchanged(kv)}, Success: []op{change}})
		if err != nil {
			return backend.BreakResult{}, err
		}
		// If the grant is gone at the next look, an earlier copy of this request may have done that.
		if res.Freed = done.Succeeded || done.repeated; done.Succeeded {
			return res, nil
		}
	}
	return backend.BreakResult{}, errContended
}

// letReservationsRunOut moves reserved names to an etcd lease that nobody renews. It begins
// after they were marked, and so after any keep-alive that listed them.
func (s *session) letReservationsRunOut(ctx context.Context, reserved []*holding) error {
	if len(reserved) == 0 {
		return nil
	}
	lease, err := s.grantLease(ctx, s.client.Lease)
	if err == nil {
		_, err = s.run(ctx, each(reserved, func(h *holding) op {
			return onlyIf(unchanged(h.kv), put(string(h.kv.Key), string(h.kv.Value), lease.ID))
		})...)
	}
	return err
}
