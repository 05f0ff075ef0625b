package kubernetes

import (
	"context"
	"strings"

	"github.com/simba-go/simba/backend"
)

func (s *store) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	found, err := s.surveyFor(ctx, req)
	if err != nil {
		return backend.HoldersResult{}, err
	}
	res := backend.HoldersResult{Holders: map[string]backend.Holder{}, Queues: map[string][]backend.Entry{}, Damaged: found.damaged}
	if req.LastTokens {
		res.LastTokens = found.lastTokens()
	}
	var ids []string
	for _, r := range found.records {
		ids = append(ids, r.sessions()...)
	}
	c := s.readersCensus()
	if err := c.learn(ctx, ids...); err != nil {
		return backend.HoldersResult{}, err
	}
	for name, r := range found.records {
		if err := c.prune(ctx, r); err != nil {
			return backend.HoldersResult{}, err
		}
		if holder, held := c.holder(r); held {
			if owner := c.of(holder.Session); owner != nil && req.Metadata {
				holder.Metadata = owner.info().Metadata
			}
			res.Holders[name] = holder
		}
		if req.Queues && len(r.Tickets) > 0 {
			res.Queues[name] = c.entries(r, req.Metadata)
		}
	}
	return res, nil
}

// surveyFor reads no more than the request needs.
func (s *store) surveyFor(ctx context.Context, req backend.HoldersRequest) (survey, error) {
	switch {
	case req.LastTokens:
		return s.readRecords(ctx, req.Names, kindName.selector())
	case req.Metadata || len(req.Names) <= 1:
		return s.readRecords(ctx, req.Names, namesInUse)
	}
	return s.skimRecords(ctx, req.Names)
}

// List takes everything from one revision.
func (s *store) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	recovered, err := s.keeper.Peek(ctx)
	if err != nil {
		return backend.ListResult{}, err
	}
	all, err := s.list(ctx, useLabel+"!="+useIdle)
	if err != nil {
		return backend.ListResult{}, err
	}
	c, wanted := s.readersCensus(), func(name string) bool { return strings.HasPrefix(name, req.Prefix) }
	if err := c.learnFrom(ctx, all.Items); err != nil {
		return backend.ListResult{}, err
	}
	res := backend.ListResult{
		Recovery: recovered, Members: members(c, all.Items, wanted), Sessions: map[string]backend.SessionInfo{},
		Holders: map[string]backend.Holder{}, Queues: map[string][]backend.Entry{}, States: map[string]backend.State{}, Damaged: map[string]error{},
	}
	for _, l := range all.Items {
		switch l.kind() {
		case kindSession:
			if live := c.of(l.id()); live != nil {
				res.Sessions[l.id()] = live.info()
			}
		case kindName:
			err = s.listName(ctx, c, l, req, &res)
		}
		if err != nil {
			return backend.ListResult{}, err
		}
	}
	if req.Controls {
		res.Controls, err = controlsIn(all.Items)
	}
	return res, err
}

func (s *store) listName(ctx context.Context, c *census, l *lease, req backend.ListRequest, res *backend.ListResult) error {
	r, err := s.decode(l)
	if err != nil {
		// The name may be lost with the record, and the Lease's is the nearest to it.
		if name := strings.TrimPrefix(l.Metadata.Name, s.prefix+"."); strings.HasPrefix(name, req.Prefix) {
			res.Damaged[name] = err
		}
		return nil
	}
	if !strings.HasPrefix(r.Name, req.Prefix) {
		return nil
	}
	if err := c.prune(ctx, r); err != nil {
		return err
	}
	if holder, held := c.holder(r); held {
		if res.Holders[r.Name] = holder; r.Holder != nil && r.Holder.Reservation != nil {
			res.Sessions[holder.Session] = backend.SessionInfo{Remaining: holder.Remaining}
		}
	}
	if len(r.Tickets) > 0 {
		res.Queues[r.Name] = c.entries(r, false)
	}
	if state, found, err := r.state(req.Slot); err != nil {
		res.Damaged[r.Name] = err
	} else if found {
		res.States[r.Name] = state
	}
	return nil
}
