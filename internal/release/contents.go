package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// addManual runs a program of the command's module, so that the library's needs no cobra.
func addManual(dir string) error {
	_, err := target{runtime.GOOS, runtime.GOARCH}.goTool("run", command+"/internal/manual", dir)
	return err
}

// manualFiles are the manual and all that it links to. They keep their paths, so the links work.
var manualFiles = []string{
	"README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "docs", "examples", "simbaprom/alerts.yml", "simbatest/example_test.go",
}

func addDocs(dir string) error {
	for _, name := range manualFiles {
		err := filepath.WalkDir(name, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			return copyInto(filepath.Join(dir, filepath.Dir(file)), file)
		})
		if err != nil {
			return err
		}
	}
	return nil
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
