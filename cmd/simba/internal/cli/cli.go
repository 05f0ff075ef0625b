// Package cli is the simba command. Each subcommand has a file; node.go and
// job.go hold what those that run commands share.
package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

// Main runs the command on the process's arguments, and returns its exit code.
func Main() int {
	silenceDrivers()
	g := new(globals)
	root := newRoot(g)
	leaveCommandUnparsed(root, os.Args[1:])
	cmd, err := root.ExecuteC()
	code, message := explain(err)
	if message != "" {
		g.log.say(slog.LevelError, hidePasswords(message, append([]string{os.Getenv(configVariable)}, os.Args[1:]...)))
		if code == exitUsage && !g.log.json {
			fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		}
	}
	if g.node != nil {
		g.node.stopCaller(code)
	}
	return code
}

// globals are the flags that every subcommand takes.
type globals struct {
	store storeFlags
	log   logFlags
	// node is nil unless the subcommand has opened one.
	node *node
}

func newRoot(g *globals) *cobra.Command {
	root := &cobra.Command{
		Use:   "simba",
		Short: "Run commands under a lock, on a leader, on a schedule or by partition",
		Long: `Simba coordinates commands across hosts through a store that you already run:
PostgreSQL, MySQL, Redis, ZooKeeper, etcd or Kubernetes, or SQLite on one host.
A command never outlives its lease, and gets a fencing token in SIMBA_TOKEN.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	g.store.register(root.PersistentFlags())
	g.log.register(root.PersistentFlags())
	root.SetVersionTemplate(versionLine() + "\n")
	root.AddCommand(newLock(g), newRun(g), newSchedule(g), newNext(), newOnce(g), newAgent(g), newElect(g),
		newTrigger(g), newPause(g), newResume(g), newHistory(g), newForget(g), newHandover(g), newDrain(g), newUndrain(g),
		newStatus(g), newServe(g), newSchema(g), newDoctor(g), newRelease(g), newMigrate(g), newVersion(), newCompletion())
	completeNames(root, &g.store)
	return root
}
