package storeconn

import "context"

// Kubernetes is what that backend shows of its Leases, beyond the contract.
type Kubernetes interface {
	CountLeases(ctx context.Context) (int, error)
	StampsWrites(ctx context.Context) (bool, error)
	LeaseOf(name string) string
	DeleteName(ctx context.Context, name string) error
}
