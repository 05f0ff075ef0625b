package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/knadh/koanf/v2"
)

// rank orders the sources: the higher wins.
type rank int

const (
	fromFile rank = iota
	fromEnvironment
	fromOverride
)

// value is a setting's text. Its fields are exported because koanf copies it.
type value struct {
	Text string
	// Origin names the setting in messages, as the user wrote it.
	Origin   string
	Rank     rank
	Unquoted bool
}

// layer is one source's values by canonical key. It is a koanf.Provider.
type layer map[string]any

func (l layer) Read() (map[string]any, error) { return l, nil }
func (layer) ReadBytes() ([]byte, error)      { return nil, errors.ErrUnsupported }

func gather(sources Sources) (*settings, error) {
	s := &settings{
		merged: koanf.New("."), variables: map[string]string{}, relaxed: map[string]value{}, drafts: map[string]*jobDraft{},
	}
	s.expander.lookup = s.lookup
	for _, pair := range sources.Environ {
		name, text, _ := strings.Cut(pair, "=")
		s.variables[name] = text
	}
	file := layer{}
	if sources.File != "" {
		documents, err := readFile(sources.File)
		if err != nil {
			return nil, err
		}
		for _, doc := range documents {
			if s.isActive(doc) {
				maps.Copy(file, s.documentLayer(doc, sources.File, fromFile))
			}
		}
	}
	var overrides document
	for _, key := range slices.Sorted(maps.Keys(sources.Overrides)) {
		overrides = append(overrides, entry{path: splitKey(key), text: sources.Overrides[key]})
		if !strings.HasPrefix(key, "simba.") && knownKeys[squash(key)] == "" {
			s.unknown(key, key, ownKeys)
		}
	}
	top := s.documentLayer(overrides, "", fromOverride)
	return s, errors.Join(s.merged.Load(file, nil), s.merged.Load(s.environmentLayer(), nil), s.merged.Load(top, nil))
}

var profileName = regexp.MustCompile(`^!?[\w.-]+$`)

// isActive applies Spring's profiles, so that a production document's store is
// not used in development, nor the reverse.
func (s *settings) isActive(doc document) bool {
	var wanted []string
	for _, e := range doc {
		if key := squash(e.key()); strings.HasPrefix(key, "springconfigactivateonprofile") || key == "springprofiles" {
			wanted = append(wanted, splitList(e.text)...)
		}
	}
	if len(wanted) == 0 {
		return true
	}
	active, err := s.expander.expand("${spring.profiles.active:default}", 0)
	if err != nil {
		s.failf("spring.profiles.active: %w", err)
	}
	return slices.ContainsFunc(wanted, func(profile string) bool {
		if !profileName.MatchString(profile) {
			s.failf("on-profile is %q; it must be names of profiles, each with or without a !", profile)
		}
		name, negated := strings.CutPrefix(profile, "!")
		return slices.Contains(splitList(active), name) != negated
	})
}

func splitList(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

func (s *settings) documentLayer(doc document, file string, r rank) layer {
	l, lists := layer{}, map[string][]string{}
	for _, e := range doc {
		v := value{Text: e.text, Origin: origin(file, e), Rank: r, Unquoted: e.unquoted}
		if len(e.path) == 0 {
			continue
		}
		s.relaxed[squash(e.key())] = v
		key, isItem := s.canonical(e, v)
		earlier, repeated := l[key].(value)
		switch {
		case key == "":
		case isItem:
			l[key], lists[key] = v, append(lists[key], v.Text)
		case repeated && earlier.Text != v.Text:
			s.failf("%s is set twice, to different values", v.Origin)
		default:
			l[key] = v
		}
	}
	for key, items := range lists {
		v, _ := l[key].(value)
		v.Text = strings.Join(items, ",")
		l[key] = v
	}
	return l
}

func origin(file string, e entry) string {
	key := fmt.Sprintf("%.200s", e.key())
	if quoted := strconv.Quote(key); quoted != `"`+key+`"` {
		key = quoted
	}
	switch {
	case file == "":
		return key
	case e.line == 0:
		return file + ": " + key
	}
	return fmt.Sprintf("%s:%d: %s", file, e.line, key)
}

// canonical gives an entry's key as we spell it, or "" if it is not a setting.
func (s *settings) canonical(e entry, v value) (key string, isItem bool) {
	ours, last := strings.EqualFold(e.path[0], "simba"), len(e.path)-1
	if ours && last > 1 && squash(e.path[1]) == "jobs" {
		return s.jobKey(e.path[2:], v), false
	}
	if key := knownKeys[squash(e.key())]; key != "" && (key != "simba.jobs" || e.text == "") {
		return key, false
	}
	switch parent := knownKeys[squash(strings.Join(e.path[:last], ""))]; {
	case slices.Contains(listKeys, parent) && isIndex(e.path[last]):
		return parent, true
	case parent != "" && !strings.HasSuffix(parent, ".ssl"):
		// The last segment may be a password that YAML took for a mapping.
		s.failf("%s must be one value; put it in quotes if it begins with { or [", parent)
	case !ours:
	case !isSection(e.key()) && squash(e.key()) != "simbajobs":
		s.unknown(v.Origin, e.key(), ownKeys)
	case e.text != "":
		s.failf("%s must have keys below it, not a value", v.Origin)
	}
	return "", false
}

func (s *settings) unknown(origin, key string, candidates []string) {
	if len(s.faults) < maxFaults {
		s.failf("%s is not a known key; did you mean %s?", origin, nearest(key, candidates))
	}
}

// environmentLayer ignores unknown variables: Kubernetes and an enclosing simba
// both set some. An empty one is unset, except that an empty store is an error.
func (s *settings) environmentLayer() layer {
	keys := maps.Clone(knownKeys)
	for _, draft := range s.drafts {
		for _, field := range jobFields {
			if field != environmentField && field != commandField && field != nameField {
				keys[squash("simba.jobs."+draft.id+field)] = draft.key(field)
			}
		}
	}
	l := layer{}
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		key, text := keys[squash(name)], s.variables[name]
		switch {
		case key == "" || name != strings.ToUpper(name) || text == "" && key != storeKey && !strings.HasSuffix(key, ".url"):
		case slices.Contains(retiredKeys, key):
			s.warnings = append(s.warnings, name+" is a setting of Simba 4, and is ignored")
		default:
			l[key] = value{Text: text, Origin: name, Rank: fromEnvironment}
		}
	}
	return l
}

var variableSpelling = strings.NewReplacer(".", "_", "-", "_")

// lookup finds what a placeholder names: a variable, or any key of the file.
func (s *settings) lookup(name string) (text string, final, found bool) {
	v, inFile := s.relaxed[squash(name)]
	if inFile && v.Rank == fromOverride {
		return v.Text, true, true
	}
	for _, variable := range []string{name, strings.ToUpper(variableSpelling.Replace(name))} {
		if text, set := s.variables[variable]; set {
			return text, true, true
		}
	}
	// In `db.password: ${DB_PASSWORD:x}` the placeholder is a variable, not its own key.
	return v.Text, false, inFile && name != strings.ToUpper(name)
}
