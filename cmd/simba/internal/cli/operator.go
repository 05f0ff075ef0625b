package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
)

// report is what a verb has done: a value for --json, and otherwise a text.
type report[Value any] struct {
	value Value
	text  string
}

// newOperatorVerb makes a subcommand that acts on one name or host through a client of its own.
func newOperatorVerb[Value any](g *globals, cmd *cobra.Command, act func(ctx context.Context, client *simba.Client, subject string) (report[Value], error)) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkName(args[0]); err != nil {
			return err
		}
		client, url, err := g.openOperator()
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithCancelCause(cmd.Context())
		defer cancel(nil)
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
		go func() { cancel(exitWith(guard.SignalStatus((<-signals).(syscall.Signal)))) }()

		connecting, stop := context.WithTimeout(ctx, g.store.connectTimeout)
		defer stop()
		var done report[Value]
		if err = client.Ready(connecting); err == nil {
			done, err = act(ctx, client, args[0])
		}
		switch stopped, wasStopped := errors.AsType[*exitError](context.Cause(ctx)); {
		case err != nil && wasStopped:
			return exitf(stopped.code, "%s", plainly(err))
		case errors.Is(err, simba.ErrUnavailable):
			return unavailable(url, err)
		case err != nil:
			return exitf(exitFailure, "%s", printable.Line(strings.ReplaceAll(plainly(err), "\nsimba: ", "; ")))
		case *asJSON:
			return outputError(printable.WriteJSON(os.Stdout, done.value))
		}
		_, err = fmt.Print(done.text)
		return outputError(err)
	}
	return cmd
}

// openOperator gives a client that contends for nothing, with the configuration's timing: a longer
// lease than the nodes' would lengthen the store's wait after a loss.
func (g *globals) openOperator() (*simba.Client, string, error) {
	url, err := g.store.resolve()
	if err != nil {
		return nil, "", err
	}
	c, _ := g.store.config()
	client, err := simba.Open(url, append([]simba.Option{simba.WithLogger(g.log.logger(slog.LevelError))}, c.ClientOptions...)...)
	return client, url, err
}
