package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// springEndings are those that Spring Boot looks for in a directory, the weakest first.
var springEndings = []string{".yaml", ".yml", xmlEnding, ".properties"}

const (
	xmlEnding = ".xml"
	// treeFormat marks a directory with a file for each key.
	treeFormat = "configtree"
)

// source is a file that exists.
type source struct{ path, format string }

func (s source) read() ([]document, error) {
	if s.format == treeFormat {
		doc, err := readTree(s.path, nil)
		return []document{doc}, err
	}
	return readFile(s.path, s.format)
}

// A family is a file that may exist, and those of its profiles: STEM-PROFILE.ENDING.
type family struct {
	stem                    string
	endings, profileEndings []string
	// format is empty if the ending tells it.
	format string
}

func fileFamily(path string) family {
	ending := filepath.Ext(path)
	return family{stem: strings.TrimSuffix(path, ending), endings: []string{ending}, profileEndings: []string{ending}}
}

// An importGroup is families, the weakest first, in all of which a profile's file beats
// every plain one.
type importGroup []family

func (r *reader) existing(group importGroup, profile string) (found []source) {
	for _, f := range group {
		stem, endings := f.stem, f.endings
		if profile != "" {
			stem, endings = stem+"-"+profile, f.profileEndings
		}
		for _, ending := range endings {
			switch path := stem + ending; {
			case !r.exists(path):
			case ending == xmlEnding && f.format == "":
				r.doubtf("%s: XML is not read here", path)
			default:
				found = append(found, source{path, cmp.Or(f.format, ending)})
			}
		}
	}
	return found
}

// exists doubts what the application's account may see, and ours may not.
func (r *reader) exists(path string) bool {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrPermission) {
		r.doubtf("%w", err)
	}
	return err == nil
}

// identity is the same for all paths to a file.
func identity(path string) string {
	absolute, _ := filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(absolute); err == nil {
		return target
	}
	return absolute
}

func (r *reader) inDirectories(dirs ...string) (group importGroup) {
	for _, dir := range dirs {
		for _, name := range r.names {
			group = append(group, family{stem: filepath.Join(dir, name), endings: springEndings, profileEndings: springEndings})
		}
	}
	return group
}

// subdirectories leaves out those in which Kubernetes keeps the versions of a volume.
func subdirectories(dir string) (dirs []string) {
	children, _ := os.ReadDir(dir)
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		if info, err := os.Stat(path); err == nil && info.IsDir() && !strings.HasPrefix(child.Name(), "..") {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// plantRoots says where reading begins: at the given file, and where variables point.
func (r *reader) plantRoots(file string) error {
	names, _ := r.control(nameKey)
	if r.names = r.items(names); len(r.names) == 0 {
		r.names = []string{"application"}
	}
	var groups []importGroup
	if file != "" {
		_, nameErr := parserFor(file, filepath.Ext(file))
		if _, err := os.Stat(file); nameErr != nil || err != nil {
			return cmp.Or(nameErr, err)
		}
		groups = []importGroup{r.around(file)}
	}
	for _, key := range []string{locationKey, additionalKey, importKey} {
		v, _ := r.control(key)
		named, err := r.resolveImports(v, "")
		if err != nil {
			return err
		}
		switch all := slices.Concat(named...); {
		case key != locationKey || v.text == "" || file == "":
		case r.has(all, "", file):
			groups, r.fileProfile = nil, ""
		case r.has(all, r.fileProfile, file):
			groups = nil
		default:
			r.doubtf("%s leaves out %s", v.origin, file)
		}
		groups = append(groups, named...)
	}
	for _, group := range groups {
		r.roots = append(r.roots, &part{active: true, imports: []importGroup{group}})
	}
	if names.text != "" && file != "" && !r.has(r.inDirectories(filepath.Dir(file)), r.fileProfile, file) {
		r.doubtf("%s leaves out %s", names.origin, file)
	}
	return nil
}

func (r *reader) has(group importGroup, profile, file string) bool {
	return slices.ContainsFunc(r.existing(group, profile), func(s source) bool { return identity(s.path) == identity(file) })
}

// around gives the files that go with the given one. For application.yml those are all
// that an application finds unasked, and for any other name only its profiles' files.
func (r *reader) around(file string) importGroup {
	own, dir := fileFamily(file), filepath.Dir(file)
	r.home = dir
	if absolute, _ := filepath.Abs(dir); filepath.Base(absolute) == "config" {
		r.home = filepath.Dir(absolute)
	}
	dirs := []string{r.home, filepath.Join(r.home, "config")}
	if r.projectDir() == "" {
		dirs = append(dirs, subdirectories(dirs[1])...)
	}
	usual := r.inDirectories(dirs...)
	for _, name := range r.names {
		if profile, found := strings.CutPrefix(filepath.Base(own.stem), name+"-"); found && len(r.existing(usual, "")) > 0 {
			r.fileProfile = profile
		}
	}
	if r.has(usual, r.fileProfile, file) {
		r.usualDirs = dirs
		return usual
	}
	r.fileProfile = ""
	own.profileEndings = slices.Concat(own.endings, springEndings)
	return importGroup{own}
}

var classPath = regexp.MustCompile(`^(.*/)(src/\w+/resources|target/classes|build/resources/main|BOOT-INF/classes)$`)

// projectDir is empty unless the home is the root of a build's class path.
func (r *reader) projectDir() string {
	absolute, _ := filepath.Abs(r.home)
	if match := classPath.FindStringSubmatch(filepath.ToSlash(absolute)); match != nil && r.home != "" {
		return filepath.FromSlash(match[1])
	}
	return ""
}

// checkUnreadFiles looks for files that the application may read, depending on how it was
// built and where it starts.
func (r *reader) checkUnreadFiles() {
	for _, dir := range r.usualDirs {
		bootstrap := family{stem: filepath.Join(dir, "bootstrap"), endings: springEndings, profileEndings: springEndings}
		r.doubtFiles(importGroup{bootstrap}, "Spring Cloud's bootstrap files are not read here")
	}
	if project := r.projectDir(); project != "" && r.usualDirs != nil {
		r.doubtFiles(r.inDirectories(project, filepath.Join(project, "config")),
			"it counts only if the application starts in "+project+"; if so, name its directory in SPRING_CONFIG_ADDITIONAL_LOCATION")
	}
}

// doubtFiles doubts those of a group that were not read, and have our keys or Spring Cloud's.
func (r *reader) doubtFiles(group importGroup, why string) {
	for _, profile := range slices.Concat([]string{""}, r.profiles) {
		for _, file := range r.existing(group, profile) {
			if absolute, _ := filepath.Abs(file.path); r.seen[absolute] {
				continue
			}
			documents, err := file.read()
			if err != nil || slices.ContainsFunc(slices.Concat(documents...), func(e entry) bool {
				return settingKey(e.path) != "" || strings.HasPrefix(spelling(e.path), "spring.cloud.")
			}) {
				r.doubtf("%s: %s", file.path, why)
			}
		}
	}
}
