package recipes

import (
	"context"
	"errors"

	"github.com/simba-go/simba"
)

func withBoth(ctx context.Context, client *simba.Client, from, to string, transfer func(ctx context.Context, a, b *simba.Term) error) error {
	if from == to {
		return errors.New("one account cannot be locked twice")
	}
	return client.Lock("account/"+min(from, to)).Do(ctx, func(ctx context.Context, a *simba.Term) error {
		return client.Lock("account/"+max(from, to)).Do(ctx, func(ctx context.Context, b *simba.Term) error {
			return transfer(ctx, a, b) // ctx ends if either is lost
		})
	})
}
