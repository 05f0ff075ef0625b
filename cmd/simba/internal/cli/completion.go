package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// newCompletion replaces cobra's own, which takes an unknown shell for a call for help.
func newCompletion() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:       "completion SHELL",
		Short:     "Print a completion script for " + strings.Join(shells, ", "),
		Example:   "  source <(simba completion bash)",
		ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch shell := strings.Join(args, " "); shell {
			case "bash":
				return outputError(cmd.Root().GenBashCompletionV2(os.Stdout, true))
			case "zsh":
				return outputError(cmd.Root().GenZshCompletion(os.Stdout))
			case "fish":
				return outputError(cmd.Root().GenFishCompletion(os.Stdout, true))
			case "powershell":
				return outputError(cmd.Root().GenPowerShellCompletionWithDesc(os.Stdout))
			default:
				return fmt.Errorf("shell %q: must be one of %s", shell, strings.Join(shells, ", "))
			}
		},
	}
}

// completionTimeout keeps a store that is down from hanging the user's shell.
const completionTimeout = 2 * time.Second

// completeNames offers the store's names to each subcommand that takes one.
func completeNames(root *cobra.Command, store *storeFlags) {
	for _, cmd := range root.Commands() {
		if !strings.Contains(cmd.Use, "NAME") {
			continue
		}
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return slices.DeleteFunc(knownNames(cmd.Context(), store), func(name string) bool {
				// What others wrote in the store must not steer the terminal.
				return !strings.HasPrefix(name, typed) || simba.ValidateName(name) != nil
			}), cobra.ShellCompDirectiveNoFileComp
		}
	}
}

// knownNames has no way to report an error, and so gives none then.
func knownNames(ctx context.Context, flags *storeFlags) (known []string) {
	store, _, err := flags.openToList()
	if err != nil {
		return nil
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	s, _ := status.Read(ctx, store, "")
	for _, lease := range s.Leases {
		known = append(known, lease.Name)
	}
	for _, group := range s.Groups {
		known = append(known, group.Name)
	}
	for _, election := range s.Elections {
		known = append(known, election.Name)
	}
	for _, job := range s.Jobs {
		known = append(known, job.Name)
	}
	slices.Sort(known)
	return slices.Compact(known)
}
