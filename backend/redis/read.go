package redis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

func (s *store) Holders(ctx context.Context, req backend.HoldersRequest) (backend.HoldersResult, error) {
	res := backend.HoldersResult{Holders: map[string]backend.Holder{}, Damaged: map[string]error{}}
	err := s.readHolders(ctx, req.Names, res.Holders, res.Damaged)
	if err == nil && req.Metadata {
		err = s.addMetadata(ctx, res.Holders)
	}
	if err != nil {
		return backend.HoldersResult{}, err
	}
	return res, nil
}

func (s *store) readHolders(ctx context.Context, names []string, holders map[string]backend.Holder, damaged map[string]error) error {
	keys := leaseKeys.keys(names)
	found, err := s.ask(ctx, holdersScript, keys)
	for i, answer := range found {
		if answer == "" {
			continue
		}
		if holder, err := parseHolder(keys[i], answer); err != nil {
			damaged[names[i]] = err
		} else {
			holders[names[i]] = holder
		}
	}
	return err
}

// parseHolder reads "@TOKEN REMAINING SESSION".
func parseHolder(key, answer string) (backend.Holder, error) {
	tokenText, rest, _ := strings.Cut(strings.TrimPrefix(answer, "@"), " ")
	millis, id, _ := strings.Cut(rest, " ")
	token, tokenErr := parseToken(tokenText)
	remaining, err := parseMillis(millis)
	return backend.Holder{Session: id, Token: token, Remaining: remaining}, cmp.Or(damage(key, answer), tokenErr, err)
}

func (s *store) addMetadata(ctx context.Context, holders map[string]backend.Holder) error {
	ids := map[string]struct{}{}
	for _, holder := range holders {
		ids[holder.Session] = struct{}{}
	}
	sessions := map[string]backend.SessionInfo{}
	if err := s.readSessions(ctx, slices.Collect(maps.Keys(ids)), sessions); err != nil {
		return err
	}
	for name, holder := range holders {
		holder.Metadata = maps.Clone(sessions[holder.Session].Metadata)
		holders[name] = holder
	}
	return nil
}

func (s *store) readSessions(ctx context.Context, ids []string, live map[string]backend.SessionInfo) error {
	replies, err := s.run(ctx, local, s.cut(sessionScript, sessionKeys.keys(ids), nil, nil, nil)...)
	for i, reply := range replies {
		if len(reply.Values) == 0 {
			continue
		}
		remaining, err := parseMillis(reply.Values[0])
		if err != nil {
			return err
		}
		metadata := map[string]string{}
		for fields := reply.Values[1:]; len(fields) >= 2; fields = fields[2:] {
			if key, ok := strings.CutPrefix(fields[0], metadataField); ok {
				metadata[key] = fields[1]
			}
		}
		live[ids[i]] = backend.SessionInfo{Remaining: remaining, Metadata: metadata}
	}
	return err
}

// Members takes a damaged group for an empty one, so that it spoils no other
// group's answer. Joining it says what is wrong.
func (s *store) Members(ctx context.Context, req backend.MembersRequest) (backend.MembersResult, error) {
	members := map[string][]backend.Member{}
	if err := s.readMembers(ctx, req.Groups, members, map[string]error{}); err != nil {
		return backend.MembersResult{}, err
	}
	return backend.MembersResult{Members: members}, nil
}

func (s *store) readMembers(ctx context.Context, groups []string, members map[string][]backend.Member, damaged map[string]error) error {
	keys := groupKeys.keys(groups)
	found, err := s.ask(ctx, membersScript, keys)
	for i, answer := range found {
		if err := damage(keys[i], answer); err != nil {
			damaged[groups[i]] = err
			continue
		}
		var live []backend.Member
		for line := range strings.Lines(answer) {
			millis, id, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			remaining, err := parseMillis(millis)
			if err != nil {
				return err
			}
			live = append(live, backend.Member{Session: id, Remaining: remaining})
		}
		if live != nil {
			members[groups[i]] = live
		}
	}
	return err
}
