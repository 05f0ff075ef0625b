package storeconn

import (
	"context"
	"time"

	"github.com/simba-go/simba/backend"
)

// Etcd is what that backend shows of its cluster, beyond the contract.
type Etcd interface {
	CheckMembers(ctx context.Context) (versions []string, _ error)
	Space(ctx context.Context) (used int64, compacted bool, _ error)
	TimeToLive(ctx context.Context, lease time.Duration) (time.Duration, error)
	Floors(ctx context.Context, names []string) (backend.LastTokens, error)
	FloorOf(name string) string
	DeleteName(ctx context.Context, name string) error
}
