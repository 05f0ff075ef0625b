package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba/backend"
)

const dialects = "postgresql, mysql or sqlite"

// schemaApplier is a SQL backend.
type schemaApplier interface {
	ApplySchema(ctx context.Context) error
}

func newSchema(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print or apply the SQL schema",
		Long: `Prints the script that creates Simba's tables, or with --apply runs it in the
store. Tables that exist are left as they are.`,
		Example: `  simba schema --dialect postgresql | psql shop
  simba schema --apply --store mysql://admin@db/shop`,
		Args: cobra.NoArgs,
	}
	dialect := cmd.Flags().String("dialect", "", dialects+" (default the store's)")
	apply := cmd.Flags().Bool("apply", false, "create the missing tables in the store")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		schema := schemas[strings.ToLower(*dialect)]
		if schema == nil && cmd.Flags().Changed("dialect") {
			return fmt.Errorf("--dialect %q: must be %s", *dialect, dialects)
		}
		if *apply {
			return applySchema(cmd.Context(), &g.store, schema)
		}
		if schema == nil {
			url, err := g.store.named()
			if err != nil {
				return err
			}
			if schema = schemaOf(url); schema == nil {
				return errors.New("give --dialect (" + dialects + ") or the URL of a SQL store")
			}
		}
		_, err := fmt.Print(schema())
		return outputError(err)
	}
	return cmd
}

// schemaOf returns nil unless the URL is that of a SQL store.
func schemaOf(url string) func() string {
	scheme := strings.TrimPrefix(strings.ToLower(url), "jdbc:")
	if end := strings.IndexAny(scheme, ":?"); end >= 0 {
		scheme = scheme[:end]
	}
	return schemas[scheme]
}

// applySchema refuses a store whose schema is not the wanted one, if there is one.
func applySchema(ctx context.Context, flags *storeFlags, wanted func() string) error {
	store, url, err := flags.open()
	if err != nil {
		return err
	}
	defer store.Close()
	applier, isSQL := store.(schemaApplier)
	own := schemaOf(url)
	switch {
	case !isSQL || own == nil:
		return fmt.Errorf("%s is not a SQL store, and needs no schema", backend.Redact(url))
	case wanted != nil && wanted() != own():
		return fmt.Errorf("--dialect is not that of %s; leave it out", backend.Redact(url))
	}
	ctx, cancel := context.WithTimeout(ctx, flags.connectTimeout)
	defer cancel()
	if err := applier.ApplySchema(ctx); err != nil {
		return unavailable(url, err)
	}
	return nil
}
