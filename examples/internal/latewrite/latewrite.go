// Package latewrite is the story that the examples of fencing share.
package latewrite

import (
	"context"
	"fmt"
	"io"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

// Write is a fenced write. It reports false if the token is stale.
type Write func(ctx context.Context, key string, token int64, value string) (bool, error)

// Show lets two holders of a lock write in turn, and then the first once more,
// as it would after a long pause.
func Show(ctx context.Context, out io.Writer, store backend.Backend, write Write) error {
	const name = "fenced-report"
	client, err := simba.New(store)
	if err != nil {
		return err
	}
	defer client.Close()

	writeAs := func(who string, token int64) error {
		accepted, err := write(ctx, name, token, "written by the "+who)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s: accepted=%t\n", who, accepted)
		}
		return err
	}
	var tokens []int64
	for _, who := range []string{"first holder", "second holder"} {
		err := client.Lock(name).Do(ctx, func(_ context.Context, t *simba.Term) error {
			tokens = append(tokens, t.Token())
			return writeAs(who, t.Token())
		})
		if err != nil {
			return err
		}
	}
	return writeAs("first holder, late", tokens[0])
}
