package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"testing"
)

func TestTheArchivesManualIsComplete(t *testing.T) {
	t.Chdir("../..")
	dir := t.TempDir()
	if err := addDocs(dir); err != nil {
		t.Fatal(err)
	}
	files := os.DirFS(dir)
	wanted := []string{"simbaprom/alerts.yml", "examples/agent/simba-agent.service", "examples/agent/kubernetes.yaml", "docs/command.md"}
	top, _ := fs.Glob(files, "*.md")
	docs, _ := fs.Glob(files, "docs/*.md")
	link := regexp.MustCompile(`\]\(([\w./-]+)[#)]`)
	for _, page := range append(top, docs...) {
		text, err := fs.ReadFile(files, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range link.FindAllSubmatch(regexp.MustCompile("(?s)```.*?```").ReplaceAll(text, nil), -1) {
			wanted = append(wanted, path.Join(path.Dir(page), string(found[1])))
		}
	}
	for _, name := range wanted {
		if _, err := fs.Stat(files, name); err != nil {
			t.Errorf("%v: add it to manualFiles", err)
		}
	}
}
