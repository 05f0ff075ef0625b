package simba

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
)

// HandoverOption configures [Election.Handover].
type HandoverOption func(*handoverSettings)

type handoverSettings struct{ host *string }

// ToHost names the standby that is to take over, by the "host" of its metadata.
func ToHost(host string) HandoverOption { return func(s *handoverSettings) { s.host = &host } }

// handoverLife is how long standbys leave the name to the one that was chosen.
const handoverLife = time.Hour

// Handover moves the election from its leader to a standby, and returns the new holder. It
// works from any client, and for a job too. The leader finishes and drains as in a step-down.
// If the standby dies meanwhile, another node leads, perhaps the old one: look at the result.
//
// With no such standby it fails with [ErrNoStandby], and changes nothing. If ctx ends during the
// wait, the handover goes on.
func (e *Election) Handover(ctx context.Context, opts ...HandoverOption) (Holder, error) {
	s := applyEach(handoverSettings{}, opts)
	o, err := e.client.operate(ctx, control.Subject{Name: e.name})
	if err != nil {
		return Holder{}, err
	}
	stored := names.Stored(e.name)
	var leader backend.Holder
	err = o.change(ctx, func(c *control.Control, now time.Time) error {
		holders, err := o.readHolders(ctx, []string{stored})
		if err != nil {
			return err
		}
		leader = holders[stored]
		target, err := o.chooseStandby(ctx, leader, c, s.host)
		c.Handover = &control.Handover{Token: leader.Token, To: target, Until: now.Add(handoverLife)}
		return err
	})
	if err != nil {
		return Holder{}, err
	}
	var successor backend.Holder
	err = o.await(ctx, "the handover, which goes on", func() (bool, error) {
		// A node that gives its grant back holds the name for a moment, but leaves the request.
		c, _, err := o.readControl(ctx)
		if err != nil {
			return false, err
		}
		holders, err := o.readHolders(ctx, []string{stored})
		successor = holders[stored]
		settled := c.Handover == nil || c.Handover.Token != leader.Token || c.Handover.To == successor.Session || !control.IsObeyedBy(successor.Metadata)
		return successor.Session != "" && successor.Token != leader.Token && settled, err
	})
	if err != nil {
		return Holder{}, err
	}
	return holderOf(successor, o.session.ID), nil
}

func (o *operator) chooseStandby(ctx context.Context, leader backend.Holder, c *control.Control, host *string) (session string, _ error) {
	group := names.StandbyGroup(o.name)
	read, err := o.readMembers(ctx, group)
	if err != nil {
		return "", err
	}
	standing := read.SessionIDs()
	switch {
	case c.Damage != nil:
		return "", &UnavailableError{Name: o.name, Err: c.Damage}
	case leader.Session == "" && c.Count != nil:
		return "", named(o.name, fmt.Errorf("it is a group, whose partitions move when a host is drained: %w", ErrNotObeyed))
	case leader.Session == "":
		return "", named(o.name, fmt.Errorf("nobody leads it: %w", ErrNoStandby))
	case !slices.Contains(standing, leader.Session):
		return "", cmp.Or(o.checkObeys(leader), named(o.name, fmt.Errorf("it is held as a lock or a partition, or its leader is stopping: %w", ErrNotObeyed)))
	}
	view, _, err := o.readView(ctx)
	if err != nil {
		return "", err
	}
	standing = slices.DeleteFunc(standing, func(id string) bool {
		on := read.Sessions[id].Metadata["host"]
		return id == leader.Session || view.IsDrained(on) || host != nil && on != *host
	})
	switch {
	case len(standing) > 0:
		// One that has died has the least time left.
		rand.Shuffle(len(standing), func(i, j int) { standing[i], standing[j] = standing[j], standing[i] })
		return slices.MaxFunc(standing, func(a, b string) int { return cmp.Compare(read.Sessions[a].Remaining, read.Sessions[b].Remaining) }), nil
	case host == nil:
		return "", named(o.name, ErrNoStandby)
	case view.IsDrained(*host):
		return "", named(o.name, fmt.Errorf("%w: the host %q is drained", ErrNoStandby, *host))
	case leader.Metadata["host"] == *host:
		return "", named(o.name, fmt.Errorf("%w on %q, where it is led already", ErrNoStandby, *host))
	}
	return "", named(o.name, fmt.Errorf("%w on the host %q", ErrNoStandby, *host))
}

// HostDrainOption configures [Client.Drain].
type HostDrainOption func(*hostDrainSettings)

type hostDrainSettings struct{ wait bool }

// WaitUntilMoved makes [Client.Drain] wait until the host has nothing left that another can take.
func WaitUntilMoved() HostDrainOption { return func(s *hostDrainSettings) { s.wait = true } }

// DrainedHost is what a drained host still has. The names are sorted, and a group stands for its partitions.
type DrainedHost struct {
	// Nodes counts the host's clients that hold or stand for anything. With none, the name may be mistyped.
	Nodes int
	// Moving is what other nodes are to take, and Kept what none can.
	Moving, Kept []string
	// Ignored is held by nodes of an older release, which know nothing of drains.
	Ignored []string
}

// Drain moves a host's elections, jobs and partitions to other hosts. The host is the "host" of
// nodes' metadata. It takes none until [Client.Undrain], even after a restart. Runs in progress finish
// first, however long they take. The host keeps what no other can take. Locks are not affected.
//
// The result is empty if the backend cannot list what it holds.
func (c *Client) Drain(ctx context.Context, host string, opts ...HostDrainOption) (left DrainedHost, _ error) {
	s := applyEach(hostDrainSettings{}, opts)
	lister, lists := c.store.(backend.Lister)
	if s.wait && !lists {
		return left, named(host, fmt.Errorf("this backend cannot list what a host holds, so there is no waiting for it: %w", errors.ErrUnsupported))
	}
	o, err := c.setDrained(ctx, host, true)
	if err != nil || !lists {
		return left, err
	}
	err = o.await(ctx, "the host's work to move, which goes on", func() (bool, error) {
		listed, err := ask(ctx, c, host, func(ctx context.Context) (backend.ListResult, error) {
			return lister.List(ctx, backend.ListRequest{Controls: true})
		})
		if err == nil {
			left = leftOn(host, listed)
		}
		return !s.wait || len(left.Moving) == 0, err
	})
	return left, err
}

// Undrain lets a host take work again. Partitions and a set's jobs return to it; elections stay where they are.
func (c *Client) Undrain(ctx context.Context, host string) error {
	_, err := c.setDrained(ctx, host, false)
	return err
}

func (c *Client) setDrained(ctx context.Context, host string, drained bool) (*operator, error) {
	o, err := c.operate(ctx, control.Subject{Host: host})
	if err != nil {
		return nil, err
	}
	return o, o.change(ctx, func(c *control.Control, now time.Time) error {
		if c.DrainedAt.IsZero() != drained && c.Damage == nil {
			return errUnchanged
		}
		if c.DrainedAt = (time.Time{}); drained {
			c.DrainedAt = now
		}
		return nil
	})
}

func leftOn(host string, listed backend.ListResult) (left DrainedHost) {
	view, texts := control.View{}.Update(listed.Controls), names.Texts{}
	hostOf := func(session string) string { return listed.Sessions[session].Metadata["host"] }
	nodes, moving, kept, ignored := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	// rivals has those who stand for each election and group, by its name.
	rivals := map[string][]backend.Member{}
	for group, members := range listed.Members {
		election, isElection := names.CutStandbyGroup(group)
		if counted, _, isGroup := names.CutCountGroup(group); isGroup {
			election = counted
		} else if !isElection {
			continue
		}
		rivals[texts.Of(election)] = append(rivals[texts.Of(election)], members...)
		for _, m := range members {
			if hostOf(m.Session) == host {
				nodes[m.Session] = true
			}
		}
	}
	for stored, holder := range listed.Holders {
		if hostOf(holder.Session) != host {
			continue
		}
		nodes[holder.Session] = true
		name, takers := texts.Of(stored), rivals[texts.Of(stored)]
		standing := takers
		if group, _, isPartition := names.CutPartition(name); isPartition && len(takers) == 0 && len(rivals[group]) > 0 {
			storedGroup, _, _ := names.CutPartition(stored)
			name, standing, takers = group, rivals[group], listed.Members[storedGroup]
		}
		switch {
		case !control.IsObeyedBy(listed.Sessions[holder.Session].Metadata):
			ignored[name] = true
		case len(standing) == 0: // a lock
		case slices.ContainsFunc(takers, func(m backend.Member) bool { return !view.IsDrained(hostOf(m.Session)) }):
			moving[name] = true
		default:
			kept[name] = true
		}
	}
	sorted := func(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }
	return DrainedHost{Nodes: len(nodes), Moving: sorted(moving), Kept: sorted(kept), Ignored: sorted(ignored)}
}
