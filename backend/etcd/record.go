package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

// record is all the keys of one name.
type record struct {
	name    string
	holding *holding // nil unless the name is held exclusively
	queue   []*ticket
	damage  error
}

// holding is the value "TOKEN SESSION held", or "TOKEN SESSION reserved" after a forced release.
type holding struct {
	kv       keyValue
	token    int64
	session  string
	reserved bool
}

const heldWord, reservedWord = "held", "reserved"

func holdingPrefix(token int64, session string) string {
	return strconv.FormatInt(token, 10) + " " + session + " "
}

func decodeHolding(kv keyValue) (*holding, error) {
	words := strings.Fields(string(kv.Value))
	if len(words) == 3 && (words[2] == heldWord || words[2] == reservedWord) {
		if token, err := strconv.ParseInt(words[0], 10, 64); err == nil && token > 0 {
			return &holding{kv, token, words[1], words[2] == reservedWord}, nil
		}
	}
	return nil, damaged(kv)
}

func (h *holding) holder() backend.Holder {
	if h.reserved {
		return backend.Holder{Session: reservedWord + "-" + h.session, Token: h.token}
	}
	return backend.Holder{Session: h.session, Token: h.token}
}

// ticket is the value "SESSION ID SHARED LIMIT TOKEN REVOKED ADDED".
type ticket struct {
	kv keyValue
	backend.Entry
	added int64 // in microseconds since the Unix epoch, by its node's clock
}

func (t *ticket) encode() string {
	return fmt.Sprintf("%s %d %t %d %d %t %d", t.Session, t.ID, t.Shared, t.Limit, t.Token, t.Revoked, t.added)
}

// prefix is the part of the value that never changes.
func (t *ticket) prefix() string { return fmt.Sprintf("%s %d ", t.Session, t.ID) }

// decodeTicket does without fmt.Sscanf, which took most of the time of a turn in a long queue.
func decodeTicket(name string, kv keyValue) (*ticket, error) {
	words := strings.Fields(string(kv.Value))
	if len(words) < 7 {
		return nil, damaged(kv)
	}
	t, errs := &ticket{kv: kv}, [6]error{}
	t.Session = words[0]
	t.ID, errs[0] = strconv.ParseInt(words[1], 10, 64)
	t.Shared, errs[1] = strconv.ParseBool(words[2])
	t.Limit, errs[2] = strconv.Atoi(words[3])
	t.Token, errs[3] = strconv.ParseInt(words[4], 10, 64)
	t.Revoked, errs[4] = strconv.ParseBool(words[5])
	t.added, errs[5] = strconv.ParseInt(words[6], 10, 64)
	if cmp.Or(errs[:]...) != nil {
		return nil, damaged(kv)
	}
	t.Name, t.Age = name, max(time.Since(time.UnixMicro(t.added)), 0)
	return t, nil
}

func (l layout) decodeRecord(name string, kvs []keyValue) record {
	r, holderKey := record{name: name}, l.holder(name)
	for _, kv := range kvs {
		var err error
		if string(kv.Key) == holderKey {
			r.holding, err = decodeHolding(kv)
		} else if t, damage := decodeTicket(name, kv); damage == nil {
			r.queue = append(r.queue, t)
		} else {
			err = damage
		}
		r.damage = cmp.Or(r.damage, err)
	}
	// The tickets of one revision are one session's.
	slices.SortFunc(r.queue, func(a, b *ticket) int {
		return cmp.Or(cmp.Compare(a.kv.CreateRevision, b.kv.CreateRevision), cmp.Compare(a.ID, b.ID))
	})
	return r
}

func (s *store) readRecords(ctx context.Context, names []string) ([]record, error) {
	answers, err := s.run(ctx, each(names, func(name string) op { return getAll(s.name(name)) })...)
	if err != nil {
		return nil, err
	}
	records := make([]record, len(names))
	for i, name := range names {
		records[i] = s.decodeRecord(name, found(answers[i]))
	}
	return records, nil
}

// sharesSession stands for all the shares of a name.
const sharesSession = "shares"

// holder has no session if the name is free, or has only waiting tickets.
func (r record) holder() (h backend.Holder) {
	if r.holding != nil {
		return r.holding.holder()
	}
	for _, t := range r.queue {
		if t.Token > h.Token {
			h = backend.Holder{Session: sharesSession, Token: t.Token, Shared: true}
		}
	}
	return h
}

func (r record) isHeldBy(session string) bool {
	return r.holding != nil && r.holding.session == session && !r.holding.reserved
}

func (r record) find(session string, id int64) *ticket {
	if i := r.index(session, id); i >= 0 {
		return r.queue[i]
	}
	return nil
}

func (r record) index(session string, id int64) int {
	return slices.IndexFunc(r.queue, func(t *ticket) bool { return t.ID == id && t.Session == session })
}

func (r record) entries() []backend.Entry {
	return each(r.queue, func(t *ticket) backend.Entry { return t.Entry })
}
