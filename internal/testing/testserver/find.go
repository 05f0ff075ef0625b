package testserver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// ErrMissing is matched by the error for a server that is not installed.
var ErrMissing = errors.New("missing server")

// Program says where to look for an executable.
type Program struct {
	Name string
	// Conda is the conda-forge package that has it, if scripts/install-servers
	// installs one. Its environment is searched first.
	Conda string
	// Dirs are searched after PATH. They may be glob patterns, whose matches are
	// tried last one first.
	Dirs []string
	// Accept, if set, passes over namesakes, such as MariaDB's mysqld.
	Accept func(path string) bool
	// Debian is the Debian package that has it.
	Debian string
	// Source says where it comes from, if from neither of those.
	Source string
}

// Find returns the program's path, or an error that matches [ErrMissing]. Under
// `go test -short` it finds nothing, and [Check] skips the test.
func (p Program) Find() (string, error) {
	if testing.Testing() && testing.Short() {
		return "", errShort
	}
	for _, candidate := range p.candidates() {
		if path, err := exec.LookPath(candidate); err == nil && (p.Accept == nil || p.Accept(path)) {
			return path, nil
		}
	}
	source := cmp.Or(p.Source, "Debian's "+cmp.Or(p.Debian, p.Name))
	if p.Conda != "" {
		source = "conda-forge's " + p.Conda + " if micromamba is on PATH"
	}
	return "", fmt.Errorf("%w: %s was not found; run scripts/install-servers, which installs %s", ErrMissing, p.Name, source)
}

func (p Program) candidates() []string {
	var paths []string
	// scripts/test-versions puts other releases of the servers first.
	if dir := os.Getenv("SIMBA_SERVERS_DIR"); dir != "" {
		paths = append(paths, filepath.Join(dir, p.Name))
	}
	if cache, err := os.UserCacheDir(); err == nil && p.Conda != "" {
		paths = append(paths, filepath.Join(cache, "simba-servers", p.Conda, "bin", p.Name))
	}
	paths = append(paths, p.Name)
	for _, dir := range p.Dirs {
		matches, _ := filepath.Glob(filepath.Join(dir, p.Name))
		slices.Reverse(matches)
		paths = append(paths, matches...)
	}
	return paths
}
