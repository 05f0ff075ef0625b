package redis

import (
	"context"
	"errors"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

func (s *store) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	if err := s.Validate(); err != nil {
		return backend.ListResult{}, err
	}
	primaries, err := s.primaries(ctx)
	if err != nil {
		return backend.ListResult{}, err
	}
	res := backend.ListResult{
		Holders:  map[string]backend.Holder{},
		Sessions: map[string]backend.SessionInfo{},
		Members:  map[string][]backend.Member{},
		States:   map[string]backend.State{},
		Damaged:  map[string]error{},
	}
	if res.Recovery, err = recovery.NewKeeper(markerSource{store: s, reader: true}, s.recoveryWait).Peek(ctx); err != nil {
		return backend.ListResult{}, err
	}
	for _, server := range primaries {
		if err := s.listServer(ctx, server, req, &res); err != nil {
			return backend.ListResult{}, err
		}
	}
	if req.Controls {
		read, err := s.readControls(ctx, backend.ReadControlsRequest{})
		res.Controls = read.Controls
		return res, err
	}
	return res, nil
}

// listServer must scan, since older nodes note their leases and their state nowhere else
// that lasts. The server leaves out the free records.
func (s *store) listServer(ctx context.Context, server primary, req backend.ListRequest, res *backend.ListResult) error {
	for cursor := firstCursor; ; {
		next, keys, err := s.scan(ctx, server, scanScript, []string{cursor, string(leaseKeys) + req.Prefix, stateField + req.Slot})
		if err == nil {
			err = s.listKeys(ctx, keys, req, res)
		}
		if cursor = next; err != nil || cursor == firstCursor {
			return err
		}
	}
}

// firstCursor begins a SCAN, and comes back when it is over.
const firstCursor = "0"

// scan runs a script that answers a cursor and keys.
func (s *store) scan(ctx context.Context, server primary, script *script, args []string) (cursor string, keys []string, err error) {
	page, err := s.askServer(ctx, server, script, args...)
	switch {
	case errors.Is(err, errOwnsNoSlot):
		return firstCursor, nil, nil
	case err != nil:
		return "", nil, err
	case len(page) == 0:
		return "", nil, errBadReply
	}
	return page[0], page[1:], nil
}

func (s *store) listKeys(ctx context.Context, keys []string, req backend.ListRequest, res *backend.ListResult) error {
	names := leaseKeys.among(keys, req.Prefix)
	held := backend.HoldersResult{Holders: res.Holders, Damaged: res.Damaged, Queues: res.Queues}
	if err := s.readHolders(ctx, backend.HoldersRequest{Names: names, Queues: true}, &held); err != nil {
		return err
	}
	res.Queues = held.Queues
	if err := s.readSessions(ctx, sessionKeys.among(keys, ""), res.Sessions); err != nil {
		return err
	}
	if err := s.readMembers(ctx, groupKeys.among(keys, req.Prefix), res.Members, res.Damaged); err != nil || req.Slot == "" {
		return err
	}
	found, err := s.ask(ctx, readStateScript, leaseKeys.keys(names), stateField+req.Slot)
	for i, answer := range found {
		if read, err := parseState(names[i], answer); err != nil {
			res.Damaged[names[i]] = err
		} else if read.Found {
			res.States[names[i]] = read.State
		}
	}
	return err
}

// among picks out the names of this kind that begin with prefix.
func (k keyspace) among(keys []string, prefix string) []string {
	var names []string
	for _, key := range keys {
		if name, ok := k.name(key); ok && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}
