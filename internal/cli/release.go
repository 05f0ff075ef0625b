package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/printable"
)

func newRelease(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME --token N",
		Short: "Free a lease by force",
		Long: `Frees the lease NAME if it is held with that token, which simba status shows. The
token keeps this from hitting a successor.

The holder learns of it only at its next keep-alive. Until then it works on,
perhaps beside its successor, and only a resource that checks tokens stops it.`,
		Args: cobra.ExactArgs(1),
	}
	var lease backend.Lease
	// Unlike pflag's own numbers, this takes no leading 0 for octal.
	cmd.Flags().Func("token", "the holder's token, `N`", func(text string) (err error) {
		if lease.Token, err = strconv.ParseInt(text, 10, 64); err != nil || lease.Token < 1 {
			return errors.New("must be a positive whole number")
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lease.Name = args[0]
		if err := simba.ValidateName(lease.Name); err != nil {
			return err
		}
		if lease.Token == 0 {
			return fmt.Errorf("--token is missing: 'simba status %s' shows it", lease.Name)
		}
		store, url, err := g.store.open()
		if err != nil {
			return err
		}
		defer store.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), g.store.connectTimeout)
		defer cancel()
		return release(ctx, &g.log, store, url, lease)
	}
	return cmd
}

func release(ctx context.Context, log *logFlags, store backend.Backend, url string, lease backend.Lease) error {
	breaker, ok := store.(backend.Breaker)
	if !ok {
		return errors.New("this store cannot free a lease by force")
	}
	res, err := breaker.Break(ctx, backend.BreakRequest{Lease: lease})
	if err != nil {
		return unavailable(url, err)
	}
	if !res.Freed {
		return explainRefusal(ctx, store, url, lease)
	}
	log.say(slog.LevelWarn, "the holder learns of this only at its next keep-alive, and until then may work beside its successor")
	if res.Unguarded {
		log.say(slog.LevelWarn, "the holder had no guard node, as a JVM node has none, so checking the token and freeing the lease "+
			"were two steps; if the lease changed hands between them, the successor lost it")
	}
	_, err = fmt.Printf("Released %s, which had the token %d.\n", lease.Name, lease.Token)
	return outputError(err)
}

func explainRefusal(ctx context.Context, store backend.Backend, url string, lease backend.Lease) error {
	res, err := store.Holders(ctx, backend.HoldersRequest{Names: []string{lease.Name}, Metadata: true})
	if err = errors.Join(err, res.Damaged[lease.Name]); err != nil {
		return unavailable(url, err)
	}
	holder, held := res.Holders[lease.Name]
	if !held {
		return exitf(exitFailure, "nobody holds %s; nothing was changed", lease.Name)
	}
	who := "session " + printable.Cell(holder.Session)
	if host, known := holder.Metadata["host"]; known {
		who += " on " + printable.Cell(host)
	}
	return exitf(exitFailure, "%s is held with the token %d, not %d, by %s; nothing was changed", lease.Name, holder.Token, lease.Token, who)
}
