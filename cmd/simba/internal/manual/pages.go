package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba/cmd/simba/internal/cli"
)

// A section is one of docs/command.md's that the man pages repeat.
type section struct {
	heading, title string
	// aboutCMD keeps it to the subcommands that run one, and to the top page.
	aboutCMD bool
}

var sections = []section{
	{"Exit codes", "EXIT STATUS", false},
	{"Environment", "ENVIRONMENT", false},
	{"What CMD gets", "THE ENVIRONMENT OF CMD", true},
	{"Signals", "SIGNALS", true},
}

// addManPages takes the sections from the text of docs/command.md.
func addManPages(dir, reference string) error {
	pages := filepath.Join(dir, "man", "man1")
	if err := os.MkdirAll(pages, 0o755); err != nil {
		return err
	}
	tree := cli.Tree()
	tree.DisableAutoGenTag = true
	if err := describe(tree, reference); err != nil {
		return err
	}
	return doc.GenManTree(tree, &doc.GenManHeader{Source: "Simba for Go", Manual: "Simba manual"}, pages)
}

// describe moves each command's options into its description, as --help shows them.
// Cobra's own list would give "0" as the default of a flag that derives one.
func describe(cmd *cobra.Command, reference string) error {
	cmd.InitDefaultHelpFlag()
	cmd.Long = cmp.Or(cmd.Long, cmd.Short) + "\n\n# OPTIONS\n" + options(cmd.LocalFlags()) + options(cmd.InheritedFlags())
	for _, s := range sections {
		if s.aboutCMD && cmd.HasParent() && cmd.Flags().Lookup("grace") == nil {
			continue
		}
		_, text, found := strings.Cut(reference, "\n## "+s.heading+"\n")
		if !found {
			return fmt.Errorf("the command's reference has no section %q", s.heading)
		}
		text, _, _ = strings.Cut(text, "\n## ")
		cmd.Long += "\n\n# " + s.title + "\n" + tablesAsLists(link.ReplaceAllString(text, "$1"))
	}
	for _, sub := range cmd.Commands() {
		if err := describe(sub, reference); err != nil {
			return err
		}
	}
	// Only now, since the subcommands share the flags that they inherit.
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	return nil
}

func options(flags *pflag.FlagSet) (text string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		alone := pflag.NewFlagSet("", pflag.ContinueOnError)
		alone.AddFlag(flag)
		spelling, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "   ")
		text += definition("`"+spelling+"`", strings.TrimSpace(meaning))
	})
	return text
}

var link = regexp.MustCompile(`\[([^]]*)\]\([^)]*\)`)

// tablesAsLists suits a terminal's width: each row's first cell heads the others.
func tablesAsLists(markdown string) (text string) {
	var titles []string
	for line := range strings.Lines(markdown) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			text, titles = text+line, nil
		case titles == nil:
			titles = cells
		case len(cells) == 2:
			text += definition(cells[0], cells[1])
		case len(cells) > 2:
			var meanings []string
			for i, cell := range cells[1:] {
				meanings = append(meanings, titles[i+1]+": "+strings.TrimSuffix(cell, ".")+".")
			}
			text += definition(cells[0], strings.Join(meanings, " "))
		}
	}
	return text
}

func definition(term, meaning string) string { return "\n" + term + "\n: " + meaning + "\n" }
