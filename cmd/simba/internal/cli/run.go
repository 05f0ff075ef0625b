package cli

import "github.com/spf13/cobra"

func newRun(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NAME [flags] -- CMD [ARG...]",
		Short: "Keep a command running on one leader",
		Long: `Keeps CMD running on the leader while the other nodes stand by. After a loss it
stops CMD and stands again. When CMD exits by itself, simba releases the lease
and exits with CMD's status. SIGUSR1 makes it step down.

With --partitions, one CMD runs for each partition, and one that exits is
started again.`,
		Example: `  simba run consumer -- ./consume --queue orders
  simba run shards --partitions 8 -- sh -c 'exec ./index --shard $SIMBA_PARTITION'`,
	}
	flags := newServiceFlags(g, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return flags.serve(cmd, args, nil) }
	return cmd
}
