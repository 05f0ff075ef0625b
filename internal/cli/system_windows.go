package cli

import (
	"cmp"
	"os"
)

var stepDownSignals []os.Signal

func shellCommand(script string) []string {
	return []string{cmp.Or(os.Getenv("ComSpec"), "cmd.exe"), "/C", script}
}

func systemShellCommand(script string) []string { return shellCommand(script) }
