package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// One letter before a colon is a Windows drive.
	importPrefix = regexp.MustCompile(`^[A-Za-z][\w*+-]+:`)
	formatHint   = regexp.MustCompile(`^(.*)\[(\.\w+)\]$`)
)

// resolveImports reads a list of Spring's locations. One without a prefix is found from
// dir, or else like one with "file:".
func (r *reader) resolveImports(v value, dir string) (groups []importGroup, _ error) {
	for _, item := range r.items(v) {
		var group importGroup
		for location := range strings.SplitSeq(item, ";") {
			families, err := r.resolveImport(v.origin, strings.TrimSpace(location), dir)
			if err != nil {
				return nil, err
			}
			group = append(group, families...)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (r *reader) resolveImport(origin, location, dir string) (importGroup, error) {
	location, optional := strings.CutPrefix(location, "optional:")
	location = strings.TrimPrefix(location, "resource:")
	prefix := importPrefix.FindString(location)
	path := location[len(prefix):]
	var bases []string
	switch {
	case location == "", prefix == "configserver:" && r.setting(serverOnKey) == "false":
		return nil, nil
	case prefix == "classpath:" && r.projectDir() != "":
		bases, path = []string{r.home}, strings.TrimPrefix(path, "/")
	case prefix != "" && prefix != "file:" && prefix != treeFormat+":":
		r.doubtf("%s: %s locations are not read here", origin, prefix) // the rest may hold a password
		return nil, nil
	case filepath.IsAbs(path):
		bases = []string{""}
	case prefix == "" && dir != "":
		bases = []string{dir}
	default:
		// It is found from the application's working directory, which need not be ours.
		bases = []string{".", cmp.Or(r.projectDir(), r.home, ".")}
	}
	var found, absent importGroup
	var foundAt string
	for _, base := range bases {
		group, at := r.locate(base, path, prefix == treeFormat+":")
		switch {
		case at == "":
			absent = group
		case foundAt == "":
			found, foundAt = group, at
		case identity(at) != identity(foundAt):
			r.doubtf("%s: %s is both %s and %s, depending on where the application starts; give the whole path", origin, path, identity(foundAt), identity(at))
		}
	}
	switch {
	case foundAt != "":
		return found, nil
	case optional || r.setting(notFoundKey) == "ignore":
		return absent, nil // a profile's file may be there all the same
	}
	return nil, fmt.Errorf("%s: %.200s does not exist; put optional: before it if it need not", origin, path)
}

// locate gives what a path stands for, and the first place where it exists, if any.
func (r *reader) locate(base, path string, isTree bool) (group importGroup, at string) {
	isDirectory := strings.HasSuffix(path, "/") || strings.HasSuffix(path, string(filepath.Separator))
	format := ""
	if hint := formatHint.FindStringSubmatch(path); hint != nil {
		path, format = hint[1], hint[2]
	}
	paths := []string{filepath.Join(base, path)}
	if before, after, found := strings.Cut(path, "*/"); found {
		paths = subdirectories(filepath.Join(base, before, "."))
		for i := range paths {
			paths[i] = filepath.Join(paths[i], after)
		}
	}
	for _, path := range paths {
		switch {
		case isTree:
			group = append(group, family{stem: path, endings: []string{""}, format: treeFormat})
		case isDirectory:
			group = append(group, r.inDirectories(path)...)
		case format != "":
			group = append(group, family{stem: path, endings: []string{""}, profileEndings: []string{""}, format: format})
		default:
			group = append(group, fileFamily(path))
		}
	}
	if i := slices.IndexFunc(paths, r.exists); i >= 0 {
		at = paths[i]
	}
	return group, at
}

// readTree reads a directory in which each file's path is a key, as Kubernetes and Docker
// mount their secrets. A file that cannot be read matters only if its key is used.
func readTree(dir string, keys []string) (doc document, _ error) {
	children, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(keys) > maxTreeDepth {
		return nil, fmt.Errorf("%s: it is nested too deeply", dir)
	}
	for _, child := range children {
		path, keys := filepath.Join(dir, child.Name()), append(slices.Clip(keys), child.Name())
		switch info, err := os.Stat(path); {
		case err != nil || strings.HasPrefix(child.Name(), ".."):
		case info.IsDir():
			below, err := readTree(path, keys)
			if err != nil {
				return nil, err
			}
			doc = append(doc, below...)
		case info.Mode().IsRegular():
			data, err := readBytes(path)
			e := newEntry(strings.Join(keys, "."), string(data))
			if e.literal = true; err != nil {
				e.flaw = err.Error()
			}
			if line, rest, ended := strings.Cut(e.text, "\n"); ended && rest == "" {
				e.text = strings.TrimSuffix(line, "\r")
			}
			doc = append(doc, e)
		}
	}
	return doc, nil
}

// maxTreeDepth ends a circle of links.
const maxTreeDepth = 16
