package zookeeper

import (
	"context"
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

func (s *session) Join(ctx context.Context, req backend.MembershipRequest) error {
	return s.eachGroup(ctx, req, func(group, node string) error {
		e, err := s.ledger.begin(group, node, "", memberEntry)
		if err != nil {
			return err
		}
		defer s.ledger.answered(0, e)
		// The servers remove a container that is empty, even between these steps.
		for ctx.Err() == nil {
			if _, err := s.conn.Create(node, nil, zk.FlagEphemeral, s.acl); !errors.Is(err, zk.ErrNoNode) {
				return about(node, unless(zk.ErrNodeExists, err))
			}
			if err := s.createGroup(group); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

func (s *session) createGroup(group string) error {
	node := string(s.group(group))
	_, err := s.conn.CreateContainer(node, nil, zk.FlagContainer, s.acl)
	if errors.Is(err, zk.ErrNoNode) {
		return s.ensure(string(s.groups))
	}
	return about(node, unless(zk.ErrNodeExists, err))
}

func (s *session) Leave(ctx context.Context, req backend.MembershipRequest) error {
	return unless(backend.ErrSessionExpired, s.eachGroup(ctx, req, func(_, node string) error {
		if err := unless(zk.ErrNoNode, s.conn.Delete(node, anyVersion)); err != nil {
			return about(node, err)
		}
		if e, _ := s.ledger.find(node); e != nil {
			s.ledger.drop(e)
		}
		return nil
	}))
}

func (s *session) eachGroup(ctx context.Context, req backend.MembershipRequest, do func(group, memberNode string) error) error {
	groups := slices.Clone(req.Groups)
	if err := checkNames(groups...); err != nil {
		return err
	}
	_, err := call(ctx, s, s.joining, func(*zkconn.Link) (struct{}, error) {
		return struct{}{}, zkconn.Pipeline(ctx, len(groups), func(i int) error { return do(groups[i], s.group(groups[i]).child(s.id)) })
	})
	return err
}
