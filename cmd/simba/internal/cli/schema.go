package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

const dialects = "postgresql, mysql or sqlite"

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
		wanted := schemas[strings.ToLower(*dialect)]
		if wanted == nil && cmd.Flags().Changed("dialect") {
			return fmt.Errorf("--dialect %q: must be %s", *dialect, dialects)
		}
		if *apply {
			return applySchema(cmd.Context(), &g.store, wanted)
		}
		script, err := scriptFor(&g.store, wanted)
		if err != nil {
			return err
		}
		_, err = fmt.Print(script)
		return outputError(err)
	}
	return cmd
}

// scriptFor gives the store's script, in the schema that its URL names. With --dialect no
// store is needed, and one of another kind is passed over.
func scriptFor(flags *storeFlags, wanted func() string) (string, error) {
	url, err := flags.named()
	var store *storeconn.Store
	if err == nil && url != "" {
		store, err = storeconn.Open(url)
	}
	if store != nil {
		defer store.Close()
	}
	switch {
	case store != nil && store.SQL != nil && isOfDialect(store, wanted):
		return store.SQL.Qualify(schemas[store.SQL.Dialect()]()), nil
	case wanted != nil:
		return wanted(), nil
	}
	return "", cmp.Or(err, errors.New("give --dialect ("+dialects+") or the URL of such a store"))
}

// isOfDialect is true of any SQL store if wanted is nil, as it is without --dialect.
func isOfDialect(store *storeconn.Store, wanted func() string) bool {
	return wanted == nil || wanted() == schemas[store.SQL.Dialect()]()
}

func applySchema(ctx context.Context, flags *storeFlags, wanted func() string) error {
	url, err := flags.resolve()
	if err != nil {
		return err
	}
	store, err := storeconn.Open(url)
	if err != nil {
		return err
	}
	defer store.Close()
	switch {
	case store.SQL == nil:
		return fmt.Errorf("%s needs no schema from this command, which has one only for %s", store.URL, dialects)
	case !isOfDialect(store, wanted):
		return fmt.Errorf("--dialect is not that of %s; leave it out", store.URL)
	}
	ctx, cancel := context.WithTimeout(ctx, flags.connectTimeout)
	defer cancel()
	if err := store.SQL.ApplySchema(ctx); err != nil {
		return unavailable(url, err)
	}
	return nil
}
