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
	err := s.readHolders(ctx, req, &res)
	if err == nil && req.Metadata {
		err = s.addMetadata(ctx, res)
	}
	if err != nil {
		return backend.HoldersResult{}, err
	}
	return res, nil
}

// readHolders adds to res all that is asked for but the metadata.
func (s *store) readHolders(ctx context.Context, req backend.HoldersRequest, res *backend.HoldersResult) error {
	keys, mode := leaseKeys.keys(req.Names), ""
	if req.Queues {
		mode = "queues"
	}
	found, err := s.ask(ctx, holdersScript, keys, mode)
	for i, answer := range found {
		name := req.Names[i]
		if req.Queues {
			var lines string
			lines, answer, _ = strings.Cut(answer, ";")
			if entries, err := parseEntries(name, lines); err != nil {
				res.Damaged[name] = err
				continue
			} else if entries != nil {
				if res.Queues == nil {
					res.Queues = map[string][]backend.Entry{}
				}
				res.Queues[name] = entries
			}
		}
		last, free := strings.CutPrefix(answer, "-")
		if !free {
			holder, err := parseHolder(keys[i], answer)
			if err != nil {
				res.Damaged[name] = err
				continue
			}
			res.Holders[name], last = holder, decimal(holder.Token)
		}
		if req.LastTokens {
			noteLastToken(&res.LastTokens, name, last)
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
	return backend.Holder{Session: id, Token: token, Remaining: remaining, Shared: id == sharedHolder}, cmp.Or(damage(key, answer), tokenErr, err)
}

func (s *store) addMetadata(ctx context.Context, res backend.HoldersResult) error {
	ids := map[string]struct{}{}
	for _, holder := range res.Holders {
		ids[holder.Session] = struct{}{}
	}
	for _, entries := range res.Queues {
		for _, entry := range entries {
			ids[entry.Session] = struct{}{}
		}
	}
	sessions := map[string]backend.SessionInfo{}
	if err := s.readSessions(ctx, slices.Collect(maps.Keys(ids)), sessions); err != nil {
		return err
	}
	for name, holder := range res.Holders {
		holder.Metadata = maps.Clone(sessions[holder.Session].Metadata)
		res.Holders[name] = holder
	}
	for _, entries := range res.Queues {
		for i := range entries {
			entries[i].Metadata = maps.Clone(sessions[entries[i].Session].Metadata)
		}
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
	res := backend.MembersResult{Members: map[string][]backend.Member{}}
	err := s.readMembers(ctx, req.Groups, res.Members, map[string]error{})
	if err == nil && req.Sessions {
		res.Sessions = map[string]backend.SessionInfo{}
		err = s.readSessions(ctx, res.SessionIDs(), res.Sessions)
	}
	return res, err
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
