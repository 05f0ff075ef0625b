package zookeeper

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

const (
	// maxMisses is how many tickets are found gone one by one before their queue is listed again.
	maxMisses = 2
	// ticketsPerRead is about how many tickets in a listing cost as much as one more request.
	ticketsPerRead = 64
)

var errTicketGone = errors.New("the ticket is not in its queue")

// list reads a queue, and finds the nodes of the session's tickets in it.
func (s *session) list(ctx context.Context, ln *line, watch bool) (err error) {
	var children []string
	if node := string(s.queue(ln.name)); watch {
		children, err = s.conn.WatchChildren(node)
	} else {
		children, _, err = s.conn.Children(node)
	}
	if err = unless(zk.ErrNoNode, err); err != nil {
		return aboutName(string(s.queue(ln.name)), err)
	}
	places, err := s.inOrder(ctx, ln.name, children)
	if err != nil {
		return err
	}
	ln.known = places[:0]
	for _, p := range places {
		t := ln.own[p.ID]
		switch {
		case p.session != s.id:
		case t != nil && (t.child == "" || t.child == p.child):
			t.child = p.child
		default:
			// A create reached the servers after it was written off. Nobody would ever take that ticket.
			if unless(zk.ErrNoNode, s.conn.Delete(s.queue(ln.name).child(p.child), anyVersion)) == nil {
				continue
			}
		}
		ln.known = append(ln.known, p)
	}
	return nil
}

// awaitTickets says whether other tickets are in a ticket's way, and then leaves a watch that
// fires when that may have changed. With listed, the line's listing has just been made.
func (s *session) awaitTickets(ctx context.Context, ln *line, t *ticket, listed bool) (waits bool, err error) {
	queue := string(s.queue(ln.name))
	for misses := 0; err == nil; err = errors.Join(err, ctx.Err()) {
		before, found := ln.before(t)
		inWay := obstacles(before, t.Ticket)
		// Behind a ticket that waits for room, only a listing shows how much room there is.
		farBack := t.Limit > 0 && len(inWay) == 1 && len(before) > t.Limit && inWay[0].Shared && inWay[0].Limit == t.Limit
		switch {
		case !found && listed:
			return false, errTicketGone
		case found && len(inWay) == 0:
			return false, nil
		case !found, misses >= maxMisses:
			listed, misses, err = true, 0, s.list(ctx, ln, false)
		case len(inWay) > 1 && ln.watches(queue):
			return true, nil
		case farBack && !listed, len(inWay) > 1 && len(inWay)*ticketsPerRead > len(ln.known):
			listed, err = true, s.list(ctx, ln, true)
			if before, _ := ln.before(t); err == nil && len(obstacles(before, t.Ticket)) > 1 {
				ln.watched[queue] = struct{}{}
			}
		default:
			var gone, granted bool
			if gone, granted, err = s.watchTickets(ctx, ln, inWay); gone {
				misses++
			} else if farBack && granted {
				misses = maxMisses
			} else {
				return true, err
			}
		}
	}
	return false, err
}

// watchTickets says whether any of them is gone, and whether any is a share.
func (s *session) watchTickets(ctx context.Context, ln *line, places []place) (gone, granted bool, _ error) {
	queue := s.queue(ln.name)
	var children []string
	for _, p := range places {
		if !ln.watches(queue.child(p.child)) {
			children = append(children, p.child)
		}
	}
	stats, err := gather(ctx, children, nil, func(child string) (*zk.Stat, bool, error) {
		stat, err := s.conn.WatchNode(queue.child(child))
		return stat, err == nil, aboutName(queue.child(child), unless(zk.ErrNoNode, err))
	})
	if err != nil {
		return false, false, err
	}
	for _, child := range children {
		if stat := stats[child]; stat != nil {
			ln.watched[queue.child(child)], granted = struct{}{}, granted || stat.Version > 0
		} else {
			ln.strike(child)
			gone = true
		}
	}
	return gone, granted, nil
}

// awaitLease says whether the lease is in the way of a ticket that has no other in its way,
// and then leaves a watch on it.
func (s *session) awaitLease(ln *line, t *ticket) (holder backend.Holder, waits bool, _ error) {
	node := s.leases.child(ln.name)
	stat, err := s.conn.WatchNode(node)
	if ln.shared = false; err != nil {
		return holder, false, aboutName(node, unless(zk.ErrNoNode, err))
	}
	if holder, err = holderOf(node, stat); err != nil {
		return holder, false, err
	}
	switch ln.shared = standsForShares(stat); {
	case ln.shared && t.Shared:
		return holder, false, nil
	case holder.Token == 0:
		return holder, false, s.endSharing(ln.name)
	}
	ln.watched[node] = struct{}{}
	return holder, true, nil
}

// follow moves a line's watch on as the tickets ahead go, and sends the hint when none is left.
func (s *session) follow(ln *line) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	s.lines.change(func() { ln.following = false })
	s.lines.catchUp(ln, s.conn.Link())
	if !ln.stirred {
		return
	}
	for t := range ln.waiters {
		if ln.freed && ln.isClear(t) || !s.stillWaits(ln, t) {
			delete(ln.waiters, t)
			s.hint(backend.Hint{Kind: backend.HintTicket, Name: ln.name, Ticket: t.ID})
		}
	}
	ln.stirred, ln.freed = false, false
}

// stillWaits reports false after an error too. The call that the hint brings about will meet it.
func (s *session) stillWaits(ln *line, t *ticket) bool {
	if ln.link == nil {
		return false
	}
	waits, err := s.awaitTickets(s.life, ln, t, false)
	if err == nil && !waits {
		_, waits, err = s.awaitLease(ln, t)
	}
	return err == nil && waits
}

// promiseHint says whether the watches that were set on a link will bring a hint.
func (s *session) promiseHint(ln *line, t *ticket, link *zkconn.Link) bool {
	if s.notify == nil {
		return false
	}
	ln.waiters[t] = struct{}{}
	return s.conn.Link() == link
}
