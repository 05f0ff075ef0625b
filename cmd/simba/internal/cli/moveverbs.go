package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
)

type handoverReport struct {
	Name     string            `json:"name"`
	Session  string            `json:"session"`
	Token    int64             `json:"token"`
	Metadata map[string]string `json:"metadata"`
}

func newHandover(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "handover NAME [--to HOST]",
		Short: "Move an election or a job to a standby",
		Long: `The leader lets a run finish, drains and releases, a standby takes over, and the new
holder is printed. With no such standby it exits 1 and changes nothing. If that standby
dies meanwhile, any node may lead, and it exits 1 unless that is on HOST.`,
		Example: `  simba handover relay --to web-2`,
	}
	var host string
	cmd.Flags().Func("to", "the standby's `host`, as simba status shows it (default any)", func(text string) error {
		if host = text; text == "" {
			return errors.New("must not be empty")
		}
		return nil
	})
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, name string) (report[handoverReport], error) {
		var to simba.HandoverOption
		if host != "" {
			to = simba.ToHost(host)
		}
		h, err := client.Election(name).Handover(ctx, to)
		who := describeHolder(name, h, time.Now())
		if err == nil && host != "" && h.Metadata["host"] != host {
			err = fmt.Errorf("the standby on %q did not take over; %s", host, who)
		}
		return report[handoverReport]{handoverReport{name, h.Session, h.Token, h.Metadata}, who + "\n"}, err
	})
}

type drainReport struct {
	Host    string   `json:"host"`
	Drained bool     `json:"drained"`
	Nodes   int      `json:"nodes"`
	Moving  []string `json:"moving"`
	Kept    []string `json:"kept"`
	Ignored []string `json:"ignored"`
}

func newDrain(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain HOST [--wait]",
		Short: "Move a host's elections, jobs and partitions away",
		Long: `The host takes none until simba undrain, even across a restart. Runs in progress finish
first, however long they take. It keeps what nobody else can take, and says so. HOST is
the host that simba status shows. Locks are not affected.`,
		Example: `  simba drain web-1 --wait && reboot`,
	}
	wait := cmd.Flags().Bool("wait", false, "wait until all that can move has; exit 1 if an older node on the host holds anything")
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, host string) (report[drainReport], error) {
		var until simba.HostDrainOption
		if *wait {
			until = simba.WaitUntilMoved()
		}
		left, err := client.Drain(ctx, host, until)
		if err != nil {
			return report[drainReport]{}, err
		}
		if left.Nodes == 0 {
			g.log.say(slog.LevelWarn, fmt.Sprintf("no node on the host %q stands for anything now; if the name is mistyped, undrain it", host))
		}
		if *wait && len(left.Ignored) > 0 {
			err = fmt.Errorf("the host is drained, but nodes of an older release go on holding %s", listNames(left.Ignored))
		}
		text := "Drained " + printable.Cell(host) + ".\n"
		for _, part := range []struct {
			label string
			names []string
		}{{"Still moving", left.Moving}, {"Kept, since no other node can take it", left.Kept}, {"Held by nodes of an older release, which ignore this", left.Ignored}} {
			if len(part.names) > 0 {
				text += part.label + ": " + listNames(part.names) + "\n"
			}
		}
		return report[drainReport]{drainReport{host, true, left.Nodes, orNone(left.Moving), orNone(left.Kept), orNone(left.Ignored)}, text}, err
	})
}

func newUndrain(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undrain HOST",
		Short: "Let a drained host take work again",
		Long:  `Partitions and the jobs of a set return to the host. Elections stay where they are.`,
	}
	type undrained struct {
		Host    string `json:"host"`
		Drained bool   `json:"drained"`
	}
	return newOperatorVerb(g, cmd, func(ctx context.Context, client *simba.Client, host string) (report[undrained], error) {
		return report[undrained]{undrained{Host: host}, "Undrained " + printable.Cell(host) + ".\n"}, client.Undrain(ctx, host)
	})
}

func orNone(names []string) []string { return append([]string{}, names...) }

func listNames(names []string) string {
	const most = 10
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, printable.Cell(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
