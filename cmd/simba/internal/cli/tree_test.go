package cli

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// invocations lists each way to name a command, alone and with one flag.
func invocations(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	all := []string{path}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		line := path + " --" + flag.Name
		if flag.Shorthand != "" {
			line += " -" + flag.Shorthand
		}
		if flag.NoOptDefVal == "" {
			line += " VALUE"
		}
		all = append(all, line)
	})
	for _, sub := range cmd.Commands() {
		all = append(all, invocations(sub)...)
	}
	return all
}

func TestCommandsAndFlagsAreAsRecorded(t *testing.T) {
	const record = "api/command.txt"
	text, err := os.ReadFile("../../../../" + record)
	if err != nil {
		t.Fatal(err)
	}
	recorded, present := strings.Split(strings.TrimSpace(string(text)), "\n"), invocations(Tree())
	for _, line := range recorded {
		if !slices.Contains(present, line) {
			t.Errorf("%q is gone, which would break scripts written against a release", line)
		}
	}
	for _, line := range present {
		if !slices.Contains(recorded, line) {
			t.Errorf("%q is new; if it is to stay for good, add it to %s", line, record)
		}
	}
}
