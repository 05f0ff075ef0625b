package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	recordKey    = ownKeys + "record"
	recordFormat = 1
)

// record is all about one name. It is in one Lease with the name's state, so that one
// compare-and-set orders grants, tickets and writes of state.
type record struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Token is that of the latest grant.
	Token   int64    `json:"token"`
	Holder  *holding `json:"holder,omitempty"`
	Tickets []ticket `json:"tickets,omitempty"`

	lease *lease
}

type holding struct {
	Session     string       `json:"session"`
	Host        string       `json:"host,omitempty"`
	Since       time.Time    `json:"since"`
	Reservation *reservation `json:"reservation,omitempty"`
}

// ticket has short keys, since a queue must fit into an annotation.
type ticket struct {
	Session string `json:"s"`
	ID      int64  `json:"id"`
	// Added is in milliseconds since the Unix epoch.
	Added   int64 `json:"at"`
	Shared  bool  `json:"shared,omitempty"`
	Limit   int   `json:"limit,omitempty"`
	Token   int64 `json:"token,omitempty"`
	Revoked bool  `json:"revoked,omitempty"`
}

func (t ticket) of(name string) backend.Ticket {
	return backend.Ticket{Name: name, ID: t.ID, Shared: t.Shared, Limit: t.Limit, Token: t.Token, Revoked: t.Revoked}
}

var sessionID = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (s *store) decode(l *lease) (*record, error) {
	r := &record{lease: l}
	if !l.exists() {
		r.Format = recordFormat
		return r, nil
	}
	err := json.Unmarshal([]byte(l.Metadata.Annotations[recordKey]), r)
	if r.Format > recordFormat {
		return nil, backend.Refused(&damageError{l.Metadata.Name, "was written by a later version of Simba"})
	}
	if err != nil || r.Format != recordFormat || r.Token < 0 || s.placeOfName(r.Name) != l.place() ||
		slices.ContainsFunc(r.sessions(), func(id string) bool { return !sessionID.MatchString(id) }) {
		return nil, backend.Refused(&damageError{l.Metadata.Name, "has a damaged annotation " + recordKey + ": delete the Lease once nobody uses the name"})
	}
	return r, nil
}

// encode puts the record into its Lease, with the labels and the summary that follow from it.
func (r *record) encode() {
	meta := &r.lease.Metadata
	text, _ := json.Marshal(r) // Its types cannot fail.
	meta.Annotations[recordKey] = string(text)
	maps.DeleteFunc(meta.Labels, func(key, _ string) bool { return strings.HasPrefix(key, sessionLabels) })
	for _, id := range r.sessions() {
		meta.Labels[sessionLabels+id] = ""
	}
	meta.Labels[useLabel], r.lease.Spec.HolderIdentity = r.use(), r.summary()
}

func (r *record) use() string {
	switch {
	case len(r.Tickets) > 0 || r.Holder != nil && r.Holder.Reservation != nil:
		return useContested
	case r.Holder != nil:
		return useHeld
	case r.hasState():
		return useKept
	}
	return useIdle
}

// summary is HOST/SESSION/TOKEN for the holder. If there is more to know, that follows in brackets.
func (r *record) summary() string {
	var parts []string
	if h := r.Holder; h != nil {
		if parts = append(parts, fmt.Sprintf("%s/%s/%d", h.Host, h.Session, r.Token)); h.Reservation != nil {
			parts = append(parts, "(reserved)")
		}
	}
	if n := len(r.Tickets); n > 0 {
		parts = append(parts, fmt.Sprintf("(%d sharing or waiting)", n))
	}
	return strings.Join(parts, " ")
}

var onlyAHolder = regexp.MustCompile(`/([0-9a-f]{32})/(\d+)$`)

// record gives the holder and the token, or nil if the row does not tell all but the state.
func (r row) record(name string) *record {
	if parts := onlyAHolder.FindStringSubmatch(r.summary); parts != nil {
		return &record{Name: name, Token: number(parts[2]), Holder: &holding{Session: parts[1]}}
	}
	return nil
}

func (r *record) sessions() (ids []string) {
	if r.Holder != nil {
		ids = append(ids, r.Holder.Session)
	}
	for _, t := range r.Tickets {
		ids = append(ids, t.Session)
	}
	return ids
}

func (r *record) isHeldBy(session string) bool {
	return r.Holder != nil && r.Holder.Session == session && r.Holder.Reservation == nil
}

func (r *record) findTicket(session string, id int64) int {
	return slices.IndexFunc(r.Tickets, func(t ticket) bool { return t.Session == session && t.ID == id })
}

func (r *record) queue() []backend.Entry {
	entries := make([]backend.Entry, len(r.Tickets))
	for i, t := range r.Tickets {
		entries[i] = backend.Entry{Ticket: t.of(r.Name), Session: t.Session}
	}
	return entries
}

// nextToken follows the API server's clock, so that tokens rise after a deletion or a restore. That
// clock has whole seconds only. Within one, the Lease's revision tells it from an earlier namesake.
func (s *store) nextToken(r *record) int64 {
	const perSecond = int64(time.Second / time.Microsecond)
	second := max(s.api.clock.last().earliest().Unix(), r.lease.Metadata.Created.Unix())
	r.Token = max(r.Token+1, second*perSecond+number(r.lease.Metadata.ResourceVersion)%perSecond)
	return r.Token
}

// change edits a name's record, and writes it if that made a difference. It may call edit several times.
func (s *store) change(ctx context.Context, name string, edit func(*record) error) error {
	return s.changeAt(ctx, s.placeOfName(name), func(r *record) error {
		r.Name = name
		return edit(r)
	})
}

func (s *store) changeAt(ctx context.Context, at place, edit func(*record) error) error {
	return s.edit(ctx, at, func(l *lease) (action, error) {
		before := maps.Clone(l.Metadata.Annotations)
		r, err := s.decode(l)
		if err != nil {
			return leave, err
		}
		if err := edit(r); err != nil {
			return leave, err
		}
		if !l.exists() {
			if r.use() == useIdle {
				return leave, nil
			}
			// A creation has no condition but that the Lease is missing. One that carried a grant
			// could land late, after another Lease of that name had come and gone with higher tokens.
			(&record{Format: recordFormat, Name: r.Name, lease: l}).encode()
			return writeAndRepeat, nil
		}
		if r.encode(); maps.Equal(before, l.Metadata.Annotations) {
			return leave, nil
		}
		return write, nil
	})
}
