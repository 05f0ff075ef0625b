//go:build unix

package cli

import (
	"cmp"
	"os"

	"github.com/simba-go/simba/cmd/simba/internal/guard"
)

func shellCommand(script string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), guard.SystemShell), "-c", script}
}

// systemShellCommand ignores SHELL, which for a service's account is often nologin.
func systemShellCommand(script string) []string { return []string{guard.SystemShell, "-c", script} }
