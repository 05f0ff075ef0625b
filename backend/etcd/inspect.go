package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/simba-go/simba/backend"
)

// These are for `simba doctor`, which opens its store by URL.

// CheckMembers asks each of the URL's members for its version. The error matches
// backend.ErrRefused if one is too old.
func (o owned) CheckMembers(ctx context.Context) (versions []string, _ error) {
	client, err := o.dialer.connect(ctx)
	if err != nil {
		return nil, explain(err)
	}
	endpoints := client.Endpoints()
	versions, faults := make([]string, len(endpoints)), make([]error, len(endpoints))
	_ = inParallel(ctx, endpoints, func(ctx context.Context, i int, endpoint string) error {
		member, err := client.Status(ctx, endpoint)
		if err != nil {
			err = explain(err)
		} else if versions[i], err = member.Version, judgeVersion(member.Version); err == nil && len(member.Errors) > 0 {
			err = errors.New(strings.Join(member.Errors, ", "))
		}
		if err != nil {
			faults[i] = fmt.Errorf("%s: %w", endpoint, err)
		}
		return nil
	})
	return versions, errors.Join(faults...)
}

// Space gives the bytes that one member uses, and whether the history was ever compacted.
func (o owned) Space(ctx context.Context) (used int64, compacted bool, _ error) {
	member, err := call(ctx, o.store, askStatus)
	if err != nil {
		return 0, false, err
	}
	_, err = o.run(ctx, ranged(&pb.RangeRequest{Key: []byte(o.gate()), Revision: 1}))
	if errors.Is(err, rpctypes.ErrCompacted) {
		return member.DbSizeInUse, true, nil
	}
	return member.DbSizeInUse, false, err
}

// TimeToLive says how long the etcd lease of a session with that lease duration lasts.
func (o owned) TimeToLive(ctx context.Context, lease time.Duration) (time.Duration, error) {
	granted, err := o.grantLease(ctx, lease)
	if err != nil {
		return 0, err
	}
	return time.Duration(granted.TTL) * time.Second, o.revokeLease(ctx, granted.ID)
}

// Floors gives, for each name, the token that its next one will be above.
func (o owned) Floors(ctx context.Context, names []string) (backend.LastTokens, error) {
	answers, err := o.run(ctx, each(names, func(name string) op { return get(o.floor(name)) })...)
	floors := backend.LastTokens{}
	for i, name := range names {
		f, damage := decodeFloor(o.floor(name), single(answers[i]))
		floors[name], err = f.token, cmp.Or(err, damage)
	}
	return floors, err
}

// FloorOf gives the key of a name's floor.
func (o owned) FloorOf(name string) string { return o.floor(name) }

// DeleteName deletes the state of a name.
func (o owned) DeleteName(ctx context.Context, name string) error {
	_, err := o.run(ctx, removeAll(o.slots(name)))
	return err
}
