package sqlstore

import (
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
)

// integer is a column that should hold a whole number. Scanning never fails, so
// one damaged row does not spoil the rest of a result.
type integer struct {
	value          int64
	present, valid bool
}

func (n *integer) Scan(src any) error {
	*n = integer{present: src != nil}
	switch src := src.(type) {
	case int64:
		n.value, n.valid = src, true
	case []byte:
		value, err := strconv.ParseInt(string(src), 10, 64)
		n.value, n.valid = value, err == nil
	}
	return nil
}

// expiry is a session's expires_at, absent if it has no row, and the store's clock.
type expiry struct{ at, now integer }

func (e expiry) live() bool { return e.at.valid && e.at.value > e.now.value }

func (e expiry) remaining() time.Duration {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(min(e.at.value-e.now.value, longest)) * time.Millisecond
}

// leaseRow is a lease and its session, read at one instant.
type leaseRow struct {
	name     string
	session  sql.NullString
	token    integer
	expiry   expiry
	metadata sql.NullString
}

const (
	leaseColumns = `SELECT l.name, l.session_id, l.token, s.expires_at, {now}, `
	leaseTables  = ` FROM simba_lease l {session}`
	// selectLeases only tells whether there is metadata.
	selectLeases  = leaseColumns + `SUBSTR(s.metadata, 1, 1)` + leaseTables
	readLeases    = selectLeases + ` WHERE l.name {in}`
	readDescribed = leaseColumns + `s.metadata` + leaseTables + ` WHERE l.name {in}`
)

func (r *leaseRow) columns() []any {
	return []any{&r.name, &r.session, &r.token, &r.expiry.at, &r.expiry.now, &r.metadata}
}

// owner is empty for a released lease, which PostgreSQL pads with spaces.
func (r *leaseRow) owner() string { return strings.TrimRight(r.session.String, " ") }

func (r *leaseRow) held() bool { return r.owner() != "" && r.expiry.live() }

// holder knows a JVM node by its lack of metadata. Those announce no release.
func (r *leaseRow) holder() backend.Holder {
	return backend.Holder{Session: r.owner(), Token: r.token.value, Remaining: r.expiry.remaining(), Silent: r.metadata.String == "", Shared: r.isShared()}
}

func (r *leaseRow) record() Record {
	return Record{Name: r.name, Session: r.session.String, Token: r.token.value}
}

// damage says why the row can neither be believed nor granted, if that is so.
func (r *leaseRow) damage() error {
	var problem string
	switch {
	case !r.session.Valid:
		problem = "its session_id is null"
	case !r.token.valid:
		problem = "its token is not a whole number"
	case r.token.value < 0, r.token.value == 0 && r.held():
		problem = fmt.Sprintf("its token is %d", r.token.value)
	case r.token.value == math.MaxInt64 && !r.held():
		problem = "its token cannot rise any further"
	case r.expiry.at.present && !r.expiry.at.valid:
		problem = "the expires_at of its session is not a whole number"
	default:
		return nil
	}
	return damaged("simba_lease", r.name, problem)
}

func damaged(table, name, problem string) error {
	return backend.Refused(fmt.Errorf("the row of %q in %s is damaged: %s", name, table, problem))
}

// memberRow is a session, with a group that it is in or with its metadata.
type memberRow struct {
	session string
	text    sql.NullString
	expiry  expiry
}

func (r *memberRow) columns() []any { return []any{&r.session, &r.text, &r.expiry.at, &r.expiry.now} }
