package cli

import "github.com/spf13/cobra"

// Tree describes every command and flag, for manual pages and completions.
func Tree() *cobra.Command { return newRoot(new(globals)) }
