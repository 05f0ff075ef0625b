package redis

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// kind is what differs between a session's leases and its memberships.
type kind struct {
	space                      keyspace
	list, renew, enrol, forget *script
	paged                      bool
}

var (
	leaseKind = kind{leaseKeys, listLeasesScript, renewLeasesScript, enrolLeasesScript, forgetLeasesScript, true}
	groupKind = kind{groupKeys, listGroupsScript, renewGroupsScript, enrolGroupsScript, forgetGroupsScript, false}
)

// index is the key that lists what a session has of one kind.
type index struct {
	*kind
	own []string // the session's key, then the index's
}

// change makes the calls of an enrol or forget script.
func (x *index) change(script *script, millis string, keys []string) []call {
	var calls []call
	for part := range slices.Chunk(keys, smallRecords) {
		calls = append(calls, call{script, x.own[1:], slices.Concat([]string{millis}, part)})
	}
	return calls
}

// unknown stands for the token of an index entry whose record was not read.
const unknown = "?"

// A survey finds all that a session has of one kind.
type survey struct {
	*index
	session *session
	listed  []string // the keys to extend
	look    bool     // whether the top page reads its records too
	pages   []call
	indexed map[string]string // tokens by key, as the index's pages gave them
	tokens  map[string]string // likewise from the records; empty if it is not the session's
	last    map[string]string // "-TOKEN" or "~TOKEN" from renew_leases.lua, for the leases that it lost
}

func (s *session) survey(x *index, names []string, look bool) *survey {
	v := &survey{
		index:   x,
		session: s,
		listed:  x.space.keys(names),
		look:    look,
		last:    map[string]string{},
		indexed: make(map[string]string, len(names)),
		tokens:  make(map[string]string, len(names)),
	}
	v.planPages(len(names))
	return v
}

// planPages plans the calls that read an index of the given size, newest entries first.
// Removals only lower ranks and new entries join at the top, so neither hides an entry
// from a later page. The top page has the leases acquired since the keep-alive's list was
// made; on one server it reads their records too, which saves a round trip.
func (v *survey) planPages(size int) {
	top := 0
	if v.paged {
		top = size / smallRecords
	}
	v.pages = nil
	for page := top; page >= 0; page-- {
		look := ""
		if page == top && v.look {
			look = "look"
		}
		from, to := strconv.Itoa(page*smallRecords), strconv.Itoa((page+1)*smallRecords-1)
		v.pages = append(v.pages, call{v.list, v.own[1:], []string{v.session.id, v.session.lease, look, from, to}})
	}
}

// readIndex takes the replies to the pages, and asks again if they were too few.
func (v *survey) readIndex(ctx context.Context, replies []Reply) error {
	for {
		if len(replies[0].Values) == 0 {
			return errBadReply
		}
		size, err := strconv.Atoi(replies[0].Values[0])
		if err != nil {
			return errBadReply
		}
		if size <= len(replies)*smallRecords {
			break
		}
		v.planPages(size + size/8)
		if replies, err = v.session.store.run(ctx, local, v.pages...); err != nil {
			return err
		}
	}
	for _, reply := range replies {
		for i := 2; i < len(reply.Values); i += 2 {
			v.indexed[reply.Values[i-1]] = reply.Values[i]
		}
	}
	return nil
}

func (v *survey) indexedKeys() []string { return slices.Collect(maps.Keys(v.indexed)) }

// renewals makes the calls that extend keys by lease, or only read them if that is "0".
func (v *survey) renewals(keys []string, lease string) []call {
	return v.session.store.cut(v.renew, keys, v.own, []string{v.session.id, lease}, nil)
}

func (v *survey) readRenewals(keys []string, replies []Reply) error {
	found, err := v.session.answers(replies, len(keys))
	for i, token := range found {
		if strings.HasPrefix(token, "-") || strings.HasPrefix(token, "~") {
			v.last[keys[i]], token = token, ""
		}
		v.tokens[keys[i]] = token
	}
	return err
}

// readUnlisted adds the index's entries that the request did not list.
func (v *survey) readUnlisted(ctx context.Context) error {
	var unread []string
	for key, token := range v.indexed {
		if _, known := v.tokens[key]; known {
			continue
		}
		if token == unknown {
			unread = append(unread, key)
		} else {
			v.tokens[key] = token
		}
	}
	replies, err := v.session.store.run(ctx, local, v.renewals(unread, "0")...)
	if err != nil {
		return err
	}
	return v.readRenewals(unread, replies)
}

// repairs makes the calls that bring the index in line with the records, which
// routing by slot cannot change together. An entry is spared for one lease after
// its attempt, whose grant may still be on its way.
func (v *survey) repairs() []call {
	var missing, stale []string
	for key, token := range v.tokens {
		switch _, indexed := v.indexed[key]; {
		case token != "" && !indexed:
			missing = append(missing, key)
		case token == "" && indexed:
			stale = append(stale, key)
		}
	}
	return append(v.change(v.enrol, v.session.lease, missing), v.change(v.forget, v.session.lease, stale)...)
}
