package cli

import (
	"cmp"
	"os"
)

func shellCommand(script string) []string {
	return []string{cmp.Or(os.Getenv("ComSpec"), "cmd.exe"), "/C", script}
}

func systemShellCommand(script string) []string { return shellCommand(script) }
