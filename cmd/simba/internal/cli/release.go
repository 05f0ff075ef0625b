package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
	"github.com/simba-go/simba/internal/names"
)

func newRelease(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME --token N",
		Short: "Take a lease from its holder",
		Long: `Takes the lease NAME from its holder if that has the token, which simba status
shows. The token keeps this from hitting a successor.

The holder learns of it at its next keep-alive, and stops. Nobody gets the name
until it has let go or its deadline has passed, and this command waits for that.

With --now the name is free at once. The holder may then work beside its
successor, and only a resource that checks tokens stops it.`,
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
	now := cmd.Flags().Bool("now", false, "free the name at once, although its holder may still be at work")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lease.Name = args[0]
		if err := checkName(lease.Name); err != nil {
			return err
		}
		if lease.Token == 0 {
			return errors.New("--token is missing: simba status shows it")
		}
		store, url, err := g.store.open()
		if err != nil {
			return err
		}
		defer store.Close()
		r := releaser{store: store, url: url, timeout: g.store.connectTimeout, log: &g.log, name: lease.Name}
		if lease.Name, err = r.storedName(cmd.Context()); err != nil {
			return unavailable(url, err)
		}
		return r.release(cmd.Context(), backend.BreakRequest{Lease: lease, Reserve: !*now})
	}
	return cmd
}

const reservationPollInterval = 100 * time.Millisecond

type releaser struct {
	store   backend.Backend
	url     string
	timeout time.Duration
	log     *logFlags
	name    string // as it was typed
}

// storedName also takes a very long name in the short form that status shows.
func (r releaser) storedName(ctx context.Context) (string, error) {
	if lister, ok := r.store.(backend.Lister); ok && strings.Contains(r.name, names.Ellipsis) {
		ctx, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		s, err := status.Read(ctx, lister, r.name)
		if err != nil {
			return "", err
		}
		if len(s.Leases) > 0 && s.Leases[0].Name == r.name {
			return s.Leases[0].Stored, nil
		}
	}
	return names.Stored(r.name), nil
}

func (r releaser) release(ctx context.Context, req backend.BreakRequest) error {
	breaker, ok := r.store.(backend.Breaker)
	if !ok {
		return errors.New("this store cannot take a lease from its holder")
	}
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	before, err := r.store.Holders(limited, backend.HoldersRequest{Names: []string{req.Lease.Name}, Queues: true})
	if err != nil {
		return unavailable(r.url, err)
	}
	isShare := hasShare(before, req.Lease)
	res, err := breaker.Break(limited, req)
	if err != nil {
		return unavailable(r.url, err)
	}
	if !res.Freed {
		return r.explainRefusal(limited, req.Lease)
	}
	if res.Unguarded {
		r.log.say(slog.LevelWarn, "for this holder, as for a JVM node on ZooKeeper, checking the token and taking the lease "+
			"were two steps; if the lease changed hands between them, the successor lost it")
	}
	meanwhile := "; waiting until it has let go, or its deadline has passed"
	if !req.Reserve || res.ReservedBy == "" && !isShare {
		meanwhile = ", and until then may work beside its successor"
	}
	r.log.say(slog.LevelWarn, "the holder learns of this at its next keep-alive"+meanwhile)
	if err := r.awaitReservation(ctx, req.Lease, res.ReservedBy, isShare); err != nil {
		return unavailable(r.url, fmt.Errorf("the lease was taken from its holder, but the name is not known to be free yet: %w", err))
	}
	if req.Reserve {
		// Where the server expires nothing, only this process has seen the time run out. This tells the others.
		limited, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		_, _ = breaker.Break(limited, req) // They would find out by themselves, a little later.
	}
	_, err = fmt.Printf("Released %s, which had the token %d.\n", printable.Cell(r.name), req.Lease.Token)
	return outputError(err)
}

// awaitReservation only watches: the store ends the reservation without this process.
func (r releaser) awaitReservation(ctx context.Context, lease backend.Lease, placeholder string, isShare bool) error {
	for lastAnswer := time.Now(); placeholder != "" || isShare; time.Sleep(reservationPollInterval) {
		limited, cancel := context.WithTimeout(ctx, r.timeout)
		res, err := r.store.Holders(limited, backend.HoldersRequest{Names: []string{lease.Name}, Queues: isShare})
		cancel()
		switch {
		case err == nil && !hasShare(res, lease) && (isShare || res.Holders[lease.Name].Session != placeholder):
			return nil
		case err == nil:
			lastAnswer = time.Now()
		case time.Since(lastAnswer) >= r.timeout:
			return err
		}
	}
	return nil
}

func hasShare(res backend.HoldersResult, lease backend.Lease) bool {
	return slices.ContainsFunc(res.Queues[lease.Name], func(e backend.Entry) bool { return e.Token == lease.Token })
}

func (r releaser) explainRefusal(ctx context.Context, lease backend.Lease) error {
	res, err := r.store.Holders(ctx, backend.HoldersRequest{Names: []string{lease.Name}, Metadata: true})
	if err = errors.Join(err, res.Damaged[lease.Name]); err != nil {
		return unavailable(r.url, err)
	}
	holder, held := res.Holders[lease.Name]
	if !held {
		return exitf(exitFailure, "nobody holds %s; nothing was changed", printable.Cell(r.name))
	}
	if holder.Shared {
		return exitf(exitFailure, "none of the shared holders of %s has the token %d; nothing was changed", printable.Cell(r.name), lease.Token)
	}
	who := "session " + printable.Cell(holder.Session)
	if host, known := holder.Metadata["host"]; known {
		who += " on " + printable.Cell(host)
	}
	return exitf(exitFailure, "%s is held with the token %d, not %d, by %s; nothing was changed", printable.Cell(r.name), holder.Token, lease.Token, who)
}
