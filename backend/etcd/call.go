package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

// connection is the client's own, so its endpoints, TLS and login apply. It takes the
// members in turn, which sends the next try of a request to another one.
type connection = *grpc.ClientConn

var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

const (
	// leastPatience is how long a member may stay silent, unless the last answer was slow too.
	leastPatience = time.Second
	// electionPatience is how long a call bears with members that have no leader.
	electionPatience = 5 * time.Second
	// maxBrokenTries is for connections that break, or cannot be made to any member.
	maxBrokenTries = 3

	firstPause, longestPause = 2 * time.Millisecond, 200 * time.Millisecond
)

// call repeats a request that met a member which is down, silent or cut off.
func call[T any](ctx context.Context, s *store, try func(context.Context, connection) (T, error)) (result T, err error) {
	began, broken := time.Now(), 0
	patience := max(leastPatience, 3*time.Duration(s.lastTook.Load()))
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		sent := time.Now()
		limited, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), patience)
		var client *clientv3.Client
		if client, err = s.connect(limited); err == nil {
			result, err = try(limited, client.ActiveConnection())
		}
		silent := limited.Err() != nil || status.Code(err) == codes.DeadlineExceeded
		cancel()
		if err == nil {
			s.lastTook.Store(int64(time.Since(sent)))
			return result, nil
		}
		answer, answered := errors.AsType[rpctypes.EtcdError](rpctypes.Error(err))
		switch {
		case silent:
			patience, err = patience*3/2, errSilent
		case answered && answer.Code() == codes.Unavailable && time.Since(began) < electionPatience:
		case !answered && status.Code(err) == codes.Unavailable && broken < maxBrokenTries:
			if broken++; client != nil && broken == 1 {
				client.ActiveConnection().ResetConnectBackoff() // gRPC would wait up to two minutes to dial again.
			}
		default:
			return result, explain(err)
		}
		if clock.Pause(ctx, pause) != nil || ctx.Err() != nil {
			return result, fmt.Errorf("%w: %w", explain(err), ctx.Err())
		}
	}
}

var errSilent = errors.New("no answer")

// remedies has the errors that only a person can mend.
var remedies = []struct {
	causes []error
	remedy string
}{
	{[]error{rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty}, "give the name and the password of one of its users"},
	{[]error{rpctypes.ErrPermissionDenied}, "the user needs a role with readwrite on the store's prefix"},
	{[]error{rpctypes.ErrNoSpace}, "compact and defragment it, disarm its alarm, and set --auto-compaction-retention"},
	{[]error{rpctypes.ErrTooManyOps, rpctypes.ErrRequestTooLarge}, "--max-txn-ops and --max-request-bytes must be at least their defaults"},
}

func explain(err error) error {
	err = rpctypes.Error(err)
	for _, r := range remedies {
		if slices.Contains(r.causes, err) {
			return backend.Refused(fmt.Errorf("%w; %s", err, r.remedy))
		}
	}
	if _, answered := errors.AsType[rpctypes.EtcdError](err); answered {
		return err // It begins with "etcdserver:".
	} else if failure, ok := status.FromError(err); ok {
		return errors.New("etcd: " + failure.Message())
	}
	return fmt.Errorf("etcd: %w", err)
}

func damaged(kv keyValue) error {
	return backend.Refused(fmt.Errorf("the value of the etcd key %q is damaged", kv.Key))
}
