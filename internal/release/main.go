// Command release builds the archives of the simba command, and their checksums.
// Run it at the top of a git checkout.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const command = "./cmd/simba"

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist", "directory for the archives")
	targets := flag.String("targets", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64", "systems to build for, with commas between")
	gcflags := flag.String("gcflags", "", "flags for the compiler of the targets, as go build takes them")
	flag.Parse()
	if err := release(*out, strings.Split(*targets, ","), *gcflags); err != nil {
		log.Fatal("release: ", err)
	}
}

type target struct{ os, arch string }

func release(out string, targets []string, gcflags string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, each := range targets {
		system, arch, ok := strings.Cut(each, "/")
		if !ok {
			return fmt.Errorf("target %q: must be OS/ARCH", each)
		}
		name, archive, err := target{system, arch}.build(gcflags)
		if err != nil {
			return fmt.Errorf("%s: %w", each, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func (t target) build(gcflags string) (name string, archive []byte, err error) {
	stage, err := os.MkdirTemp("", "simba-release")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	name = "simba_" + t.os + "_" + t.arch
	dir := filepath.Join(stage, name)
	args := []string{"build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", dir + string(filepath.Separator)}
	if gcflags != "" {
		args = append(args, "-gcflags="+gcflags)
	}
	if _, err := t.goTool(append(args, command)...); err != nil {
		return "", nil, err
	}
	for _, add := range []func(string) error{addManual, addDocs, t.addLicences} {
		if err := add(dir); err != nil {
			return "", nil, err
		}
	}
	if t.os == "windows" {
		archive, err = zipped(os.DirFS(stage))
		return name + ".zip", archive, err
	}
	archive, err = tarred(os.DirFS(stage))
	return name + ".tar.gz", archive, err
}

func (t target) goTool(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch), os.Stderr
	return cmd.Output()
}
