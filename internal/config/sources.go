package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// rank orders the sources: the higher wins.
type rank int

const (
	fromFile rank = iota
	fromEnvironment
	// fromJSON is SPRING_APPLICATION_JSON, which beats the other variables.
	fromJSON
	fromOverride
)

// value is a setting's text.
type value struct {
	scalar
	// origin names the setting in messages, as the user wrote it.
	origin string
	rank   rank
}

func (v value) fault() error { return fmt.Errorf("%s: %s", v.origin, v.flaw) }

// layer is one source's values by canonical key.
type layer map[string]value

// addItem appends to a list, which is kept with commas between its items.
func (l layer) addItem(key string, item value) {
	if earlier, found := l[key]; found {
		item.text, item.flaw = earlier.text+","+item.text, cmp.Or(earlier.flaw, item.flaw)
	}
	l[key] = item
}

func splitList(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

func gather(sources Sources, corrections map[string]string) (*settings, error) {
	s := &settings{merged: layer{}, variables: map[string]string{}, drafts: map[string]*jobDraft{}, corrections: corrections}
	s.expander.lookup = s.lookup
	for _, pair := range sources.Environ {
		name, text, _ := strings.Cut(pair, "=")
		s.variables[name] = text
	}
	environment := s.environment(sources.File != "")
	inline, err := readApplicationJSON(environment)
	if err != nil {
		return nil, err
	}
	top := []*part{inline, s.overrides(sources.Overrides)}
	parts, err := s.readFiles(sources.File, environment, top)
	if err != nil {
		return nil, err
	}
	// The environment comes last, since it may name a job that any other source declares.
	for _, p := range slices.Concat(parts, top) {
		s.merge(p)
	}
	for key, v := range s.environmentLayer(environment) {
		if s.merged[key].rank < v.rank {
			s.merged[key] = v
		}
	}
	s.checkLookalikes(parts, sources.File != "")
	return s, nil
}

func (s *settings) overrides(texts map[string]string) *part {
	var doc document
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if !strings.HasPrefix(key, "simba.") && knownKeys[squash(key)] == "" && controlKey(splitKey(key)) == "" {
			s.unknown(key, key, ownKeys)
		} else {
			doc = append(doc, newEntry(key, texts[key]))
		}
	}
	return newPart(doc, "", fromOverride)
}

// merge puts a part's settings over those so far.
func (s *settings) merge(p *part) {
	s.dropReplacedLists(p)
	l := layer{}
	for _, e := range p.entries {
		v := p.value(e)
		key, isItem := s.canonical(e, &v)
		earlier, repeated := l[key]
		switch {
		case key == "":
		case isItem:
			l.addItem(key, v)
		case repeated && earlier.text != v.text && v.flaw+earlier.flaw == "":
			s.failf("%s is set twice, to different values", v.origin)
		case earlier.flaw == "":
			l[key] = v
		}
	}
	maps.Copy(s.merged, l)
}

func origin(file string, e entry) string {
	key := fmt.Sprintf("%.200s", joinKeys(e.written))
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
func (s *settings) canonical(e entry, v *value) (key string, isItem bool) {
	if at, isDefault := placeInDefaults(e); isDefault {
		return s.defaultsKey(at, *v), false
	}
	if at, isJob := placeInJobs(e); isJob {
		return s.jobKey(at, *v), false
	}
	ours, last := squash(e.path[0]) == "simba", len(e.path)-1
	if key := knownKeys[squash(e.key())]; key != "" && (key != "simba.jobs" || e.text == "") {
		if v.rank != fromOverride && isLookalike(e, key) {
			return "", false
		}
		return key, false
	}
	// The last segment may be a password that YAML took for a mapping.
	const oneValue = "it must be one value; put it in quotes if it begins with { or ["
	switch parent := knownKeys[squash(strings.Join(e.path[:last], ""))]; {
	case slices.Contains(listKeys, parent) && isIndex(e.path[last]):
		return parent, true
	case parent != "" && ours:
		s.failf("%s: %s", parent, oneValue)
	case parent != "" && !strings.HasSuffix(parent, ".ssl"):
		*v = value{scalar: scalar{flaw: oneValue}, origin: parent, rank: v.rank}
		return parent, false
	case !ours:
	case !isSection(e.key()) && squash(e.key()) != "simbajobs":
		s.unknown(v.origin, e.key(), ownKeys)
	case e.text != "":
		s.failf("%s must have keys below it, not a value", v.origin)
	}
	return "", false
}

func (s *settings) unknown(origin, key string, candidates []string) {
	if len(s.faults) >= maxFaults {
		return
	}
	if meant := nearest(key, candidates); meant != "" {
		s.failf("%s is not a known key; did you mean %s?", origin, meant)
		return
	}
	section := strings.ToLower(key[:strings.LastIndexByte(key, '.')+1])
	if isSection(strings.TrimSuffix(section, ".")) {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(known string) bool { return !strings.HasPrefix(known, section) })
	}
	s.failf("%s is not a known key; the keys are %s", origin, strings.Join(candidates, ", "))
}

// index lets placeholders name the keys of some parts, of which the last wins.
func (s *settings) index(parts []*part) {
	s.named = map[string]value{}
	for _, p := range parts {
		maps.Copy(s.named, p.named)
	}
}

var variableSpelling = strings.NewReplacer(".", "_", "-", "_")

// lookup finds what a placeholder names: a variable, or any key of the files.
func (s *settings) lookup(name string) (value, bool) {
	key := spelling(splitKey(name))
	if isVariableName(name) {
		key = name
	}
	v, found := s.named[key]
	if found && v.rank > fromEnvironment {
		return v, true
	}
	underscored := variableSpelling.Replace(name)
	for _, variable := range []string{name, strings.ToUpper(underscored), strings.ToUpper(variableSpelling.Replace(strings.ReplaceAll(name, "-", ""))), underscored} {
		if text, set := s.variables[variable]; set {
			return value{scalar: scalar{text: text}, origin: variable, rank: fromEnvironment}, true
		}
	}
	if _, onCloudFoundry := s.variables["VCAP_SERVICES"]; !found && onCloudFoundry && strings.HasPrefix(name, "vcap.") {
		return value{scalar: scalar{flaw: "VCAP_SERVICES is not read here"}, origin: "${" + name + "}"}, true
	}
	return v, found
}

// isVariableName is true of a name in capitals, which only a key in the same capitals
// answers to: in `password: ${PASSWORD:x}` the placeholder is not its own key.
func isVariableName(name string) bool { return name == strings.ToUpper(name) }

// firstOf finds a value, of a file or a variable, whose key has one of some beginnings.
func (s *settings) firstOf(prefixes []string) (value, bool) {
	return s.first(func(squashed string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(squashed, squash(prefix)) })
	})
}

func (s *settings) first(matches func(squashed string) bool) (value, bool) {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(s.variables)), slices.Sorted(maps.Keys(s.named))) {
		if squashed := squash(key); strings.HasPrefix(squashed, "spring") && matches(squashed) {
			v, _ := s.lookup(key)
			if text, err := s.resolve(v, true); text != "" || err != nil {
				return v, true
			}
		}
	}
	return value{}, false
}
