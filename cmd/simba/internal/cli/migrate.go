package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

const progressInterval = time.Second

// migration is the flags of simba migrate's subcommands.
type migration struct {
	migrate.Options
	store  *storeFlags
	log    *logFlags
	from   string
	asJSON bool
}

type migrationStep func(*migrate.Migration, context.Context) (migrate.Summary, error)

func newMigrate(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move a store on from Simba 4.x",
		Long: `Simba 4.x and 5.x do not see each other's leases, so a node of each can lead at
once. Stop every 4.x node, run check and apply, and start the 5.x nodes. Run
cleanup once you will not roll back. Each can be interrupted and run again.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("give check, apply or cleanup") },
	}
	m := &migration{store: &g.store, log: &g.log}
	flags := cmd.PersistentFlags()
	flags.StringVar(&m.from, "from", "", "the `URL` of the store that 4.x used (default the same store)")
	flags.StringVar(&m.Pattern, "name", "", "only the names that match a `PATTERN` with * ? and [...], and their partitions")
	flags.BoolVar(&m.asJSON, "json", false, "print one JSON object")

	check := m.command("check", "List the 4.x data, and say what to do next", `Lists the 4.x mutexes and groups, who is active, the highest tokens and any
collision. It only reads, and exits 1 while a 4.x node is active or something
collides. A 4.x node that holds nothing cannot be seen.`, (*migrate.Migration).Check)
	apply := m.command("apply", "Prepare the store for 5.x, and carry the tokens over", `Renames the 4.x table simba_member, creates the new tables, and makes each name's
next token higher than its 4.x one. It refuses while a 4.x node is active. It
never lowers a token, touches a held lease or deletes anything.`, (*migrate.Migration).Apply)
	cleanup := m.command("cleanup", "Delete the 4.x data", `Lists the 4.x data, and with --yes deletes it. There is no rolling back after
that. It refuses while a 4.x node is active or a token has not been carried.`, (*migrate.Migration).Cleanup)
	for _, writer := range []*cobra.Command{apply, cleanup} {
		writer.Flags().BoolVar(&m.DryRun, "dry-run", false, "say what would be done, and change nothing")
		writer.Flags().BoolVar(&m.Abandon, "abandon-tokens", false, "go on although some tokens are impossible to carry")
	}
	m.requireConsent(cleanup)
	cmd.AddCommand(check, apply, cleanup)
	return cmd
}

func (m *migration) command(name, short, long string, step migrationStep) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Long: long, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// With an unset variable, --name "$APP" would otherwise mean every name.
			for _, name := range []string{"from", "name"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return fmt.Errorf("--%s is empty", name)
				}
			}
			return m.run(cmd.Context(), step)
		},
	}
}

// requireConsent makes a command without --yes a dry run that fails.
func (m *migration) requireConsent(cmd *cobra.Command) {
	yes, run := cmd.Flags().Bool("yes", false, "really delete"), cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *yes || m.DryRun {
			return run(cmd, args)
		}
		m.DryRun = true
		if err := run(cmd, args); err != nil {
			return err
		}
		return errors.New("nothing was deleted: give --yes")
	}
}

func (m *migration) run(ctx context.Context, step migrationStep) error {
	url, err := m.store.named()
	if err != nil {
		return err
	}
	if url == "" {
		return errors.New("give the store that 5.x will use, as --store or " + storeVariable)
	}
	to, err := storeconn.Open(url)
	if err != nil {
		return err
	}
	defer to.Close()
	from := to
	if m.from != "" {
		if from, err = storeconn.Open(m.from); err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		defer from.Close()
	}
	report := migrate.NewReport(os.Stdout, m.asJSON)
	m.StepTimeout, m.List, m.Progress = m.store.connectTimeout, report.List, newProgress(m.log)
	migration, err := migrate.New(from, to, m.Options)
	if err != nil {
		return err
	}
	summary, err := step(migration, ctx)
	outputErr := report.End(summary, err)
	if failure, ok := errors.AsType[*migrate.StoreError](err); ok {
		return unavailable(failure.URL, failure.Err)
	}
	if err = errors.Join(err, outputErr); err != nil || summary.OK {
		return outputError(err)
	}
	return exitWith(exitFailure)
}

func newProgress(log *logFlags) func(doing string, records int) {
	last := time.Now()
	return func(doing string, records int) {
		if time.Since(last) >= progressInterval {
			last = time.Now()
			log.say(slog.LevelInfo, fmt.Sprintf("%s: %d records so far", doing, records))
		}
	}
}
