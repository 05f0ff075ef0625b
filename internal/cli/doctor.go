package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/doctor"
	"github.com/simba-go/simba/internal/memstore"
	"github.com/simba-go/simba/internal/printable"
	"github.com/simba-go/simba/internal/storeconn"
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
		if err := checkTimings(g, s); err != nil {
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
			Lease: s.Session.LeaseDuration, RenewInterval: s.Session.RenewInterval, StepTimeout: g.store.connectTimeout, Progress: newProgress(&g.log),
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

// checkTimings refuses what a node would.
func checkTimings(g *globals, s *settings) error {
	if err := s.load(&g.store); err != nil {
		return err
	}
	client, err := simba.New(memstore.New(memstore.Config{}), append(s.clientOptions(), simba.WithLogger(slog.New(slog.DiscardHandler)))...)
	if err != nil {
		return err
	}
	return client.Close()
}
