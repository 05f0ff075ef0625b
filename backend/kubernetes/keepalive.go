package kubernetes

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/simba-go/simba/backend"
)

// KeepAlive makes one write, however much the session has. It reads only after that, so a break
// which it does not see came after the write, and a reservation outlasts what this answer promises.
func (s *session) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (res backend.KeepAliveResult, err error) {
	ctx = urgently(ctx)
	if err := s.renew(ctx); err != nil {
		return res, err
	}
	var marker errgroup.Group
	marker.Go(func() (err error) {
		res.Recovery, err = s.keeper.Check(ctx, s.client, req.Loss)
		return err
	})
	rows, err := s.rows(ctx, sessionLabels+s.id)
	if err := cmp.Or(marker.Wait(), err); err != nil {
		return res, err
	}
	var names, shards []row
	for _, r := range rows {
		if s.isShard(r.object) {
			shards = append(shards, r)
		} else {
			names = append(names, r)
		}
	}
	if res.Groups, err = s.ownGroups(ctx, shards); err != nil {
		return res, err
	}
	records, err := s.ownRecords(ctx, names, req.Names)
	if err != nil {
		return res, err
	}
	for _, r := range records {
		s.report(r, &res)
	}
	if res.LastTokens, err = s.lastTokens(ctx, missing(req, res)); err != nil {
		return res, err
	}
	res.Remaining = s.length
	s.sweepIfDue()
	return res, nil
}

// ownRecords reads only those Leases whose rows do not tell enough. It leaves out the damaged ones.
func (s *session) ownRecords(ctx context.Context, rows []row, listed []string) (records []*record, _ error) {
	nameOf := make(map[string]string, len(listed))
	for _, name := range listed {
		nameOf[s.placeOfName(name).object] = name
	}
	var unclear []place
	for _, row := range rows {
		if r := row.record(nameOf[row.object]); r != nil && r.Name != "" {
			records = append(records, r)
		} else {
			unclear = append(unclear, place{kindName, row.object})
		}
	}
	results, err := s.getMany(ctx, unclear, few, sessionLabels+s.id)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if r, err := s.recordOf(result); err == nil {
			records = append(records, r)
		}
	}
	return records, nil
}

func (s *session) report(r *record, res *backend.KeepAliveResult) {
	if held := (backend.Lease{Name: r.Name, Token: r.Token}); r.isHeldBy(s.id) {
		res.Leases = append(res.Leases, held)
	} else if r.Holder != nil && r.Holder.Session == s.id {
		res.Reserved = append(res.Reserved, held)
		s.freeIfOver(r)
	}
	for _, t := range r.Tickets {
		if t.Session == s.id {
			res.Tickets = append(res.Tickets, t.of(r.Name))
		}
	}
}

// missing gives the names of the leases and shares that a request lists, and that the session does not have.
func missing(req backend.KeepAliveRequest, res backend.KeepAliveResult) (names []string) {
	held, shares := map[string]bool{}, map[backend.Lease]bool{}
	for _, l := range res.Leases {
		held[l.Name] = true
	}
	for _, t := range res.Tickets {
		shares[backend.Lease{Name: t.Name, Token: t.Token}] = true
	}
	names = slices.DeleteFunc(slices.Clone(req.Names), func(name string) bool { return held[name] })
	for _, t := range req.Tickets {
		if t.Token != 0 && !shares[backend.Lease{Name: t.Name, Token: t.Token}] {
			names = append(names, t.Name)
		}
	}
	return names
}

func (s *store) lastTokens(ctx context.Context, names []string) (backend.LastTokens, error) {
	found, err := s.readRecords(ctx, names, kindName.selector())
	return found.lastTokens(), err
}

func (found survey) lastTokens() backend.LastTokens {
	tokens := make(backend.LastTokens, len(found.records))
	for name, r := range found.records {
		tokens[name] = r.Token
	}
	return tokens
}
