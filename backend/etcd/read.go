package etcd

import (
	"context"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

func (s *store) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	records, err := s.readRecords(ctx, req.Names)
	if err != nil {
		return backend.HoldersResult{}, err
	}
	res := summarize(records, req.Queues)
	if !req.Metadata {
		return res, nil
	}
	var ids []string
	for _, h := range res.Holders {
		ids = append(ids, h.Session)
	}
	for _, queue := range res.Queues {
		ids = append(ids, each(queue, func(e backend.Entry) string { return e.Session })...)
	}
	slices.Sort(ids)
	sessions, err := s.readSessions(ctx, slices.Compact(ids))
	for name, h := range res.Holders {
		h.Metadata = sessions[h.Session].Metadata
		res.Holders[name] = h
	}
	for _, queue := range res.Queues {
		for i := range queue {
			queue[i].Metadata = sessions[queue[i].Session].Metadata
		}
	}
	return res, err
}

func summarize(records []record, withQueues bool) backend.HoldersResult {
	res := backend.HoldersResult{Holders: map[string]backend.Holder{}, Damaged: map[string]error{}, Queues: map[string][]backend.Entry{}}
	for _, r := range records {
		if r.damage != nil {
			res.Damaged[r.name] = r.damage
			continue
		}
		if h := r.holder(); h.Session != "" {
			res.Holders[r.name] = h
		}
		if withQueues && len(r.queue) > 0 {
			res.Queues[r.name] = r.entries()
		}
	}
	return res
}

func (s *store) readSessions(ctx context.Context, ids []string) (map[string]backend.SessionInfo, error) {
	answers, err := s.run(ctx, each(ids, func(id string) op { return get(s.session(id)) })...)
	return s.decodeSessions(slices.Concat(each(answers, found)...)), err
}

func (l layout) decodeSessions(kvs []keyValue) map[string]backend.SessionInfo {
	sessions := map[string]backend.SessionInfo{}
	for _, kv := range kvs {
		sessions[strings.TrimPrefix(string(kv.Key), l.sessions())] = backend.SessionInfo{Metadata: backend.DecodeMetadata(string(kv.Value))}
	}
	return sessions
}

func (s *store) Members(ctx context.Context, req backend.MembersRequest) (res backend.MembersResult, _ error) {
	answers, err := s.run(ctx, each(req.Groups, func(group string) op { return getKeys(s.group(group)) })...)
	if res.Members = s.decodeMembers(slices.Concat(each(answers, found)...)); err == nil && req.Sessions {
		res.Sessions, err = s.readSessions(ctx, res.SessionIDs())
	}
	return res, err
}

func (l layout) decodeMembers(kvs []keyValue) map[string][]backend.Member {
	members := map[string][]backend.Member{}
	for _, kv := range kvs {
		if group, session, ok := split(l.groups(), kv.Key); ok {
			members[group] = append(members[group], backend.Member{Session: session})
		}
	}
	return members
}

func (s *store) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	ops := []op{getAll(s.names() + req.Prefix), getAll(s.sessions()), getKeys(s.groups() + req.Prefix)}
	if req.Controls {
		ops = append(ops, getAll(s.controls()))
	}
	answers, err := s.run(ctx, ops...)
	if err != nil {
		return backend.ListResult{}, err
	}
	byName := map[string][]keyValue{}
	for _, kv := range found(answers[0]) {
		if name, _, ok := split(s.names(), kv.Key); ok {
			byName[name] = append(byName[name], kv)
		}
	}
	var records []record
	for name, kvs := range byName {
		records = append(records, s.decodeRecord(name, kvs))
	}
	held := summarize(records, true)
	res := backend.ListResult{
		Holders: held.Holders, Queues: held.Queues, Damaged: held.Damaged,
		Sessions: s.decodeSessions(found(answers[1])), Members: s.decodeMembers(found(answers[2])),
	}
	if req.Controls {
		res.Controls = s.decodeControls(found(answers[3]))
	}
	if req.Slot != "" {
		if res.States, err = s.listStates(ctx, req, res.Damaged); err != nil {
			return backend.ListResult{}, err
		}
	}
	res.Recovery, err = s.guard.keeper.Peek(ctx)
	return res, err
}

// listStates finds the keys first, so as not to fetch the values of other slots.
func (s *store) listStates(ctx context.Context, req backend.ListRequest, damage map[string]error) (map[string]backend.State, error) {
	answers, err := s.run(ctx, getKeys(s.states()+req.Prefix))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, kv := range found(answers[0]) {
		if name, slot, _ := split(s.states(), kv.Key); slot == req.Slot {
			names = append(names, name)
		}
	}
	kvs, err := s.readSlot(ctx, names, req.Slot)
	states := map[string]backend.State{}
	for i, kv := range kvs {
		if state, err := decodeState(kv); err != nil {
			damage[names[i]] = err
		} else if kv != nil {
			states[names[i]] = state
		}
	}
	return states, err
}
