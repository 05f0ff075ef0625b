package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// stage is what is known while the files are read. Each may switch documents on.
type stage int

const (
	nothingKnown stage = iota
	platformKnown
	profilesKnown
)

// maxImporters bounds the work, since all keys are indexed anew after each import.
const maxImporters = 200

// reader finds the documents that a Spring Boot application would, by the rules of 2.4 and later.
type reader struct {
	*settings
	stage stage
	// roots have no entries, and import the first files.
	roots       []*part
	environment *part
	top         []*part
	undecided   []*part
	seen        map[string]bool
	importers   int

	// mentioned has the words of the documents' conditions.
	mentioned []string
	// names are those of the files to look for in a directory.
	names []string
	// home is the directory whose files the application reads unasked, if it is known.
	home string
	// usualDirs are where it looks for them, if the given file is one of those.
	usualDirs []string
	// fileProfile is the profile in the name of the given file.
	fileProfile, platform string
}

// readFiles gives the documents that count, the weakest first.
func (s *settings) readFiles(file string, environment *part, top []*part) ([]*part, error) {
	r := &reader{settings: s, environment: environment, top: top, seen: map[string]bool{}}
	s.index(top)
	if err := r.plantRoots(file); err != nil {
		return nil, err
	}
	for r.stage = nothingKnown; r.stage <= profilesKnown; r.stage++ {
		switch r.stage {
		case platformKnown:
			r.platform = r.findPlatform()
		case profilesKnown:
			s.profiles = r.findProfiles()
		}
		if err := r.followImports(); err != nil {
			return nil, err
		}
	}
	parts := r.active()
	r.checkLateProfiles(parts)
	s.nearMisses = r.findNearMisses()
	r.checkConfigServers()
	r.checkUnreadFiles()
	markLegacyConflicts(parts)
	s.index(slices.Concat(parts, top))
	for _, p := range parts {
		if p.file != "" && !slices.Contains(s.files, p.file) {
			s.files = append(s.files, p.file)
		}
	}
	return parts, nil
}

func (r *reader) active() (parts []*part) {
	for _, root := range r.roots {
		parts = root.appendActive(parts)
	}
	return parts
}

// strongestFirst lists every source that counts so far.
func (r *reader) strongestFirst() []*part {
	parts := slices.Concat(r.active(), []*part{r.environment}, r.top)
	slices.Reverse(parts)
	return parts
}

// control is the value that the strongest source gives a key.
func (r *reader) control(key string) (value, bool) {
	for _, p := range r.strongestFirst() {
		if v, found := p.controls[key]; found {
			return v, true
		}
	}
	return value{}, false
}

// items cuts a control's value at its commas. One that cannot be read is a doubt.
func (r *reader) items(v value) []string {
	text, err := r.resolve(v, true)
	if err != nil {
		r.doubtf("%w", err)
	}
	return splitCommas(text)
}

func splitCommas(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// setting is the text of a control that is no list, in lower case.
func (r *reader) setting(key string) string {
	v, _ := r.control(key)
	return strings.ToLower(strings.Join(r.items(v), ","))
}

// followImports goes on until no document that counts has more to import. A file is read
// only once, for the strongest document that names it.
func (r *reader) followImports() error {
	phase := 0
	if r.stage == profilesKnown {
		phase = 1
	}
	for {
		r.index(slices.Concat(r.active(), r.top))
		if r.decide() {
			continue
		}
		var next *part
		for _, p := range r.active() {
			if _, imports := p.controls[importKey]; !p.followed[phase] && (imports || p.imports != nil) {
				next = p
			}
		}
		if next == nil {
			return nil
		}
		if r.importers++; r.importers > maxImporters {
			return errors.New("too many documents have " + importKey)
		}
		if err := r.follow(next, phase); err != nil {
			return err
		}
	}
}

func (r *reader) follow(p *part, phase int) (err error) {
	p.followed[phase] = true
	if v, found := p.controls[importKey]; found && !p.followed[1-phase] {
		if p.imports, err = r.resolveImports(v, filepath.Dir(p.file)); err != nil {
			return err
		}
	}
	var found []source
	for _, group := range p.imports {
		for _, profile := range slices.Concat([]string{""}, r.profiles) {
			found = append(found, r.existing(group, profile)...)
		}
	}
	for _, file := range slices.Backward(found) {
		absolute, _ := filepath.Abs(file.path)
		if r.seen[absolute] {
			continue
		}
		r.seen[absolute] = true
		documents, err := file.read()
		if err != nil {
			return err
		}
		var parts []*part
		for _, doc := range documents {
			child := newPart(doc, file.path, fromFile)
			child.late = r.stage == profilesKnown
			if parts = append(parts, child); !child.active {
				r.undecided = append(r.undecided, child)
			}
		}
		p.imported[phase] = append(parts, p.imported[phase]...)
	}
	return nil
}

// decide settles the conditions that can be by now, and says whether any document came to count.
func (r *reader) decide() (changed bool) {
	r.undecided = slices.DeleteFunc(r.undecided, func(p *part) bool {
		_, byProfile := p.controls[onProfileKey]
		if _, legacy := p.controls[legacyKey]; r.stage == nothingKnown || r.stage == platformKnown && (byProfile || legacy) {
			return false
		}
		onPlatform, platformErr := r.onPlatform(p)
		inProfile, profileErr := r.inProfile(p)
		p.active, p.late = onPlatform && inProfile, r.stage == profilesKnown
		if err := cmp.Or(platformErr, profileErr); err != nil && p.active {
			// That is no fault if none of the document's keys is used.
			for i := range p.entries {
				p.entries[i].flaw = "it is not known whether this counts: " + err.Error()
			}
			p.indexEntries()
		}
		changed = changed || p.active
		return true
	})
	return changed
}

// checkConfigServers finds those that an application asks without an import.
func (r *reader) checkConfigServers() {
	const unread = "%s: a configuration server is not read here"
	if v, found := r.control(serverKey); found && r.setting(serverOnKey) != "false" {
		r.doubtf(unread, v.origin)
	}
	for _, key := range []string{apolloOnKey, nacosOnKey} {
		if v, _ := r.control(key); r.setting(key) == "true" {
			r.doubtf(unread, v.origin)
		}
	}
}
