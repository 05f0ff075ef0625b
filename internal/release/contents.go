package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra/doc"

	"github.com/simba-go/simba/internal/cli"
)

func addManual(dir string) error {
	pages := filepath.Join(dir, "man", "man1")
	if err := os.MkdirAll(pages, 0o755); err != nil {
		return err
	}
	tree := cli.Tree()
	tree.DisableAutoGenTag = true
	return doc.GenManTree(tree, &doc.GenManHeader{Source: "Simba for Go", Manual: "Simba manual"}, pages)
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

func addDocs(dir string) error {
	return errors.Join(copyInto(dir, "README.md"), copyInto(dir, "LICENSE"), os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs")))
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// addLicences copies those of Go and of every module that the command links.
func (t target) addLicences(dir string) error {
	listed, err := t.goTool("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{else}}go {{.Root}}{{end}}", command)
	if err != nil {
		return err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, source, _ := strings.Cut(strings.TrimSpace(line), " ")
		files, err := os.ReadDir(source)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return f.IsDir() || !licenceName.MatchString(f.Name()) })
		if len(files) == 0 {
			return fmt.Errorf("%s has no licence file", module)
		}
		for _, file := range files {
			if err := copyInto(filepath.Join(dir, "licences", module), filepath.Join(source, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyInto(dir, file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o644))
}
