package redis

import (
	"context"
	"fmt"
	"strings"

	"github.com/simba-go/simba/backend"
)

func (s *store) List(ctx context.Context, req backend.ListRequest) (backend.ListResult, error) {
	if err := s.Validate(); err != nil {
		return backend.ListResult{}, err
	}
	primaries, err := s.client.Primaries(ctx)
	if err != nil {
		return backend.ListResult{}, fmt.Errorf("redis: %w", err)
	}
	res := backend.ListResult{
		Holders:  map[string]backend.Holder{},
		Sessions: map[string]backend.SessionInfo{},
		Members:  map[string][]backend.Member{},
		States:   map[string]backend.State{},
		Damaged:  map[string]error{},
	}
	for _, primary := range primaries {
		if err := s.listServer(ctx, primary, req, &res); err != nil {
			return backend.ListResult{}, err
		}
	}
	return res, nil
}

func (s *store) listServer(ctx context.Context, primary Scripting, req backend.ListRequest, res *backend.ListResult) error {
	for cursor := "0"; ; {
		replies := s.send(ctx, primary, local, []call{{script: scanScript, args: []string{cursor}}})
		if err := firstError(replies); err != nil {
			return err
		}
		page := replies[0].Values
		if len(page) == 0 {
			return errBadReply
		}
		if err := s.listKeys(ctx, page[1:], req, res); err != nil {
			return err
		}
		if cursor = page[0]; cursor == "0" {
			return nil
		}
	}
}

func (s *store) listKeys(ctx context.Context, keys []string, req backend.ListRequest, res *backend.ListResult) error {
	names := leaseKeys.among(keys, req.Prefix)
	if err := s.readHolders(ctx, names, res.Holders, res.Damaged); err != nil {
		return err
	}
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
