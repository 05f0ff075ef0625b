package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// longestTimeout is what to ask for to be granted the servers' maximum.
const longestTimeout = math.MaxInt32 * time.Millisecond

// reservationAnchor is the anchor of a placeholder's lease. Its name has the old
// holder's id and token, so that only the release of that very grant ends the reservation.
func (l layout) reservationAnchor(placeholder, holder string, token int64) string {
	return l.reservationPrefix(placeholder) + holder + "-" + strconv.FormatInt(token, 10)
}

func (l layout) reservationPrefix(placeholder string) string {
	return l.anchors.child(placeholder + "-for-")
}

// reserve passes a lease to a new session and abandons that, so the servers keep the
// name taken for one timeout whatever becomes of this process.
func (t tree) reserve(ctx context.Context, cfg zkconn.Config, lease backend.Lease) (res backend.BreakResult, _ error) {
	holder, err := t.holder(lease.Name)
	if err != nil || holder.Token == 0 || holder.Shared {
		return res, err
	}
	anchor, err := t.findAnchor(ctx, holder.Session, backend.Lease{Name: lease.Name, Token: holder.Token})
	switch replaced, reserved := strings.CutPrefix(anchor, t.reservationPrefix(holder.Session)); {
	case reserved && (holder.Token == lease.Token || strings.HasSuffix(replaced, fmt.Sprint("-", lease.Token))):
		return backend.BreakResult{Freed: true, ReservedBy: holder.Session}, err
	case err != nil || holder.Token != lease.Token:
		return res, err
	}
	timeout, err := t.timeoutOf(holder.Session)
	if err == nil {
		err = t.prepare(ctx)
	}
	if err != nil {
		return res, err
	}
	conn, err := dialPlaceholder(ctx, cfg, timeout)
	if err != nil {
		return res, err
	}
	res, err = zkconn.Call(ctx, conn, func(*zkconn.Link) (backend.BreakResult, error) {
		return tree{t.layout, conn, t.acl}.takeOver(lease, holder.Session, anchor, timeout != 0)
	})
	if res.Freed || err != nil { // After an error, the lease may be the placeholder's too.
		conn.Abandon(ctx)
	} else {
		discard(ctx, conn)
	}
	return res, err
}

// timeoutOf returns zero for a session that does not say, as those of older nodes do not.
func (t tree) timeoutOf(session string) (time.Duration, error) {
	node := t.timeoutNode(session)
	data, _, err := t.conn.Get(node)
	millis, unreadable := strconv.ParseUint(string(data), 10, 31)
	if unreadable != nil {
		millis = 0
	}
	return time.Duration(millis) * time.Millisecond, about(node, unless(zk.ErrNoAuth, unless(zk.ErrNoNode, err)))
}

// dialPlaceholder opens a session that outlasts a holder with that timeout, or any
// holder if it is zero.
func dialPlaceholder(ctx context.Context, cfg zkconn.Config, timeout time.Duration) (*zkconn.Conn, error) {
	// The placeholder's timeout may count from its handshake, and the holder can renew
	// between that and the takeover. So ask for one keep-alive interval more.
	wanted := timeout + timeout/roundsPerTimeout
	if timeout == 0 {
		wanted = longestTimeout
	}
	conn, err := zkconn.Dial(ctx, cfg, zkconn.Options{SessionTimeout: wanted})
	if err == nil && conn.Timeout() < timeout {
		discard(ctx, conn)
		return nil, fmt.Errorf("the name cannot be reserved for its holder's session timeout of %v, since this server grants only %v; give every server the same maxSessionTimeout", timeout, conn.Timeout())
	}
	return conn, err
}

// takeOver runs on the placeholder's connection. The holder's anchor may be empty.
// With alert it also rewrites the holder's session node, which older nodes do not look
// for: see [session.verifyIfBroken].
func (t tree) takeOver(lease backend.Lease, holder, anchor string, alert bool) (res backend.BreakResult, _ error) {
	id, node := formatSessionID(t.conn.ID()), t.leases.child(lease.Name)
	metadata := backend.EncodeMetadata(map[string]string{"reserved": lease.Name, "taken-from": holder, "note": "released by force"})
	ops := []any{
		deletion(node), t.ephemeral(node, id),
		t.ephemeral(t.reservationAnchor(id, holder, lease.Token), lease.Name), t.ephemeral(t.sessions.child(id), metadata),
	}
	if alert {
		self := t.sessions.child(holder)
		if data, _, err := t.conn.Get(self); err == nil {
			ops = append(ops, overwrite(self, data))
		} else if !errors.Is(err, zk.ErrNoNode) {
			return res, about(self, err)
		}
	}
	if anchor != "" {
		ops = append(ops, deletion(anchor))
	} else if now, err := t.holder(lease.Name); err != nil || now.Token != lease.Token {
		return res, err
	}
	if _, err := t.conn.Multi(ops...); err != nil {
		return res, about(node, unless(zk.ErrNoNode, err))
	}
	return backend.BreakResult{Freed: true, Unguarded: anchor == "", ReservedBy: id}, nil
}

// verifyIfBroken reads every lease that has no watch, if one of the session's
// leases has passed to a placeholder. Each takeover raises the version of the session's
// node, so one read rules that out for any number of leases.
func (s *session) verifyIfBroken(ctx context.Context, link *zkconn.Link) error {
	exists, stat, err := s.conn.Exists(s.self)
	if err != nil || exists && stat.Version == s.breaksSeen.Load() {
		return err
	}
	if err := s.verify(ctx, link, s.ledger.all()); err != nil {
		return err
	}
	s.breaksSeen.Store(stat.Version)
	return nil
}

// endReservations frees the names that placeholders took from this session.
func (s *session) endReservations(ctx context.Context, lost []backend.Lease) error {
	return zkconn.Pipeline(ctx, len(lost), func(i int) error {
		holder, err := s.holder(lost[i].Name)
		if isDamage(err) || err == nil && holder.Token == 0 {
			return nil
		}
		node := s.leases.child(lost[i].Name)
		if err == nil {
			_, err = s.conn.Multi(deletion(s.reservationAnchor(holder.Session, s.id, lost[i].Token)), deletion(node), deletion(s.sessions.child(holder.Session)))
		}
		return about(node, unless(zk.ErrNoNode, err))
	})
}

// endAllReservations frees the names that placeholders keep for this session, so that
// successors need not wait for those to expire. It gives up if the servers are slow.
func (s *session) endAllReservations(ctx context.Context) {
	if s.conn.Link() == nil || len(s.ledger.all())+len(s.ledger.allLost()) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, closeLimit/2)
	defer cancel()
	_, _ = zkconn.Call(ctx, s.conn, func(link *zkconn.Link) (none struct{}, _ error) {
		if err := s.verifyIfBroken(ctx, link); err != nil {
			return none, err
		}
		return none, s.endReservations(ctx, s.ledger.allLost())
	})
}
