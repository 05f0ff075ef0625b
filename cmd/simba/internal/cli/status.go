package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// statusView reads and prints a store's status.
type statusView struct {
	store   listableStore
	url     string
	timeout time.Duration
	name    string
	asJSON  bool
	check   bool
	log     *logFlags
}

func newStatus(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show who holds what",
		Long: `Shows the held leases and who waits for them, each election's standbys, the live
sessions, the groups with their partitions and each job's last run, or only those of
NAME. It only reads, and opens no session.

With --check it exits 1 if anything is in trouble, such as a run that failed, was cut
off, hangs or is overdue, a name that has lost its nodes, a leader that flaps, or a
partition with no owner; and for a NAME that the store does not know.`,
		Args: cobra.MaximumNArgs(1),
	}
	view := statusView{log: &g.log}
	cmd.Flags().BoolVar(&view.asJSON, "json", false, "print one JSON object")
	watch := cmd.Flags().Bool("watch", false, "print again every second, until interrupted")
	cmd.Flags().BoolVar(&view.check, "check", false, "exit 1 if anything is in trouble")
	cmd.MarkFlagsMutuallyExclusive("check", "watch")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			view.name = args[0]
			if err := checkName(view.name); err != nil {
				return err
			}
		}
		store, url, err := g.store.openToList()
		if err != nil {
			return err
		}
		defer store.Close()
		view.store, view.url, view.timeout = store, url, g.store.connectTimeout
		if *watch {
			return view.watch(cmd.Context())
		}
		return view.print(cmd.Context(), os.Stdout)
	}
	return cmd
}

func (v statusView) print(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, v.timeout)
	defer cancel()
	s, err := status.Read(ctx, v.store, v.name)
	if err != nil {
		return unavailable(v.url, err)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Damaged)) {
		v.log.say(slog.LevelWarn, fmt.Sprintf("the record of %q is damaged: %q", name, s.Damaged[name]))
	}
	if v.asJSON {
		err = printable.WriteJSON(w, s)
	} else {
		err = s.WriteText(w)
	}
	if err != nil {
		return outputError(err)
	}
	return v.judge(ctx, s)
}

// judge tells of a name that is unknown, and gives the exit of --check.
func (v statusView) judge(ctx context.Context, s status.Status) error {
	var troubles []string
	for _, trouble := range s.Troubles {
		troubles = append(troubles, trouble.String())
	}
	if v.name != "" && s.IsEmpty() {
		known, err := status.WasEverHeld(ctx, v.store, v.name)
		if err != nil {
			return unavailable(v.url, err)
		}
		if !known {
			unknown := fmt.Sprintf("the store knows no such name as %q", v.name)
			if troubles = append(troubles, unknown); !v.check {
				v.log.say(slog.LevelWarn, unknown)
			}
		}
	}
	switch {
	case !v.check || len(troubles) == 0:
		return nil
	case len(troubles) == 1:
		return exitf(exitFailure, "%s", troubles[0])
	}
	return exitf(exitFailure, "%s (and %d more)", troubles[0], len(troubles)-1)
}

// watch keeps polling through an outage, rather than exit while the operator is looking.
func (v statusView) watch(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	for ticks := time.Tick(watchInterval); ; {
		var frame bytes.Buffer
		if !v.asJSON {
			if isatty.IsTerminal(os.Stdout.Fd()) {
				frame.WriteString(clearScreen)
			}
			fmt.Fprintf(&frame, "--- %s\n", time.Now().Format(time.RFC3339))
		}
		readErr := v.print(ctx, &frame)
		if ctx.Err() != nil {
			return nil
		}
		if _, err := frame.WriteTo(os.Stdout); err != nil {
			return outputError(err)
		}
		if readErr != nil {
			v.log.say(slog.LevelError, readErr.Error())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}
