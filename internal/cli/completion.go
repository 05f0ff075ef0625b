package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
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
