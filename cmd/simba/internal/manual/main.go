// Command manual writes the man pages and the shell completions of the simba command
// into the directory that its argument names. Run it at the top of a checkout.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/simba-go/simba/cmd/simba/internal/cli"
)

const reference = "docs/command.md"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIRECTORY")
	}
	text, err := os.ReadFile(reference)
	if err == nil {
		err = errors.Join(addManPages(os.Args[1], string(text)), addCompletions(os.Args[1]))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func addCompletions(dir string) error {
	dir = filepath.Join(dir, "completions")
	tree := cli.Tree()
	return errors.Join(
		os.Mkdir(dir, 0o755),
		tree.GenBashCompletionFileV2(filepath.Join(dir, "simba.bash"), true),
		tree.GenZshCompletionFile(filepath.Join(dir, "_simba")),
		tree.GenFishCompletionFile(filepath.Join(dir, "simba.fish"), true),
		tree.GenPowerShellCompletionFileWithDesc(filepath.Join(dir, "simba.ps1")),
	)
}
