package cli

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba/cmd/simba/internal/doctor"
	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

func newDoctor(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the store is fit for leases",
		Long: `Tries the store as a node would, under a scratch name, and reads its set-up. Give
it the URL and the lease duration that your nodes use. Each check is ok, warn,
fail, or unknown if the account may not make it. It exits 1 if one fails.`,
		Args: cobra.NoArgs,
	}
	s := newSettings(pflag.NewFlagSet("", pflag.ContinueOnError))
	for _, name := range sessionFlags {
		cmd.Flags().AddFlag(s.flags.Lookup(name))
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	strict := cmd.Flags().Bool("strict", false, "exit 1 unless every check is ok")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.load(&g.store); err != nil {
			return err
		}
		url, err := g.store.resolve()
		if err != nil {
			return err
		}
		store, err := storeconn.Open(url)
		if err != nil {
			return err
		}
		defer store.Close()
		report := doctor.Examine(cmd.Context(), store, doctor.Options{
			Lease: s.Timing.Lease, RenewInterval: s.Timing.Renew, StepTimeout: g.store.connectTimeout,
			Extra: []doctor.Probe{migrate.Leftovers(store, migrate.Options{StepTimeout: g.store.connectTimeout, Progress: newProgress(&g.log)})},
		})
		if *asJSON {
			err = printable.WriteJSON(os.Stdout, report)
		} else {
			err = report.WriteText(os.Stdout)
		}
		if err == nil && (!report.Fit || *strict && !report.AllOK()) {
			return exitWith(exitFailure)
		}
		return outputError(err)
	}
	return cmd
}
