package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// It leaves out what a build should have filled in, such as @profile@.
var profileName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@:-]*$`) })

func (r *reader) profileNames(v value) []string {
	return slices.DeleteFunc(r.items(v), func(name string) bool {
		if !profileName().MatchString(name) {
			r.doubtf("%s: %.40q is not the name of a profile", v.origin, name)
			return true
		}
		return false
	})
}

// findProfiles gives those that are included and then those that are active, or else
// the default ones. Each is followed by its group.
func (r *reader) findProfiles() []string {
	var included []string
	for _, p := range r.strongestFirst() {
		included = append(included, r.profileNames(p.controls[includeKey])...)
	}
	active, _ := r.control(activeKey)
	names := slices.Concat(included, r.profileNames(active))
	if len(names) == 0 {
		if v, found := r.control(defaultKey); found {
			names = r.profileNames(v)
		} else {
			names = []string{"default"}
		}
	}
	profiles := r.withGroups(nil, names)
	if r.fileProfile == "" || slices.Contains(profiles, r.fileProfile) {
		return profiles
	}
	if active.rank > fromFile {
		r.doubtf("%s leaves out %q, the profile of the file that was given", active.origin, r.fileProfile)
	}
	return r.withGroups(nil, append(included, r.fileProfile))
}

func (r *reader) withGroups(profiles, names []string) []string {
	for _, name := range names {
		if name = cmp.Or(r.corrections[name], name); !slices.Contains(profiles, name) {
			group, _ := r.control(groupSection + name)
			profiles = r.withGroups(append(profiles, name), r.profileNames(group))
		}
	}
	return profiles
}

// checkLateProfiles finds profiles that switch others on. Spring Boot did so before 2.4,
// and has refused it since.
func (r *reader) checkLateProfiles(parts []*part) {
	for _, p := range parts {
		for _, key := range slices.Sorted(maps.Keys(p.controls)) {
			group, isGroup := strings.CutPrefix(key, groupSection)
			if !p.late || key != activeKey && key != includeKey && (!isGroup || !slices.Contains(r.profiles, group)) {
				continue
			}
			if v := p.controls[key]; slices.ContainsFunc(r.items(v), func(name string) bool { return !slices.Contains(r.profiles, name) }) {
				r.doubtf("%s is in a profile's own document, where it is not followed; use %sNAME in a document for all profiles", v.origin, groupSection)
			}
		}
	}
}

// markLegacyConflicts is for documents with spring.profiles. Before Spring Boot 2.4 the
// later profile won, and since then the later document.
func markLegacyConflicts(parts []*part) {
	legacy := map[string]*part{}
	for _, p := range parts {
		for i, e := range p.entries {
			name := spelling(e.path)
			switch earlier := legacy[name]; {
			case controlKey(e.path) != "":
			case earlier != nil && earlier.file == p.file && earlier.legacyOrder > p.legacyOrder && earlier.named[name].text != e.text:
				p.entries[i].flaw = "it wins over " + earlier.named[name].origin + " only since Spring Boot 2.4; replace " + legacyKey + " with " + onProfileKey
				p.named[name] = p.value(p.entries[i])
			case p.legacyOrder > 0:
				legacy[name] = p
			}
		}
	}
}

// inProfile is also true if it gives an error.
func (r *reader) inProfile(p *part) (bool, error) {
	legacy := p.controls[legacyKey]
	v := cmp.Or(p.controls[onProfileKey], legacy)
	text, err := r.resolve(v, false)
	expressions := splitCommas(text)
	if err != nil || len(expressions) == 0 {
		return true, err
	}
	matches := false
	for _, expression := range expressions {
		e := profileExpression{tokens: profileToken.FindAllString(expression, -1), active: r.profiles}
		r.mentioned = append(r.mentioned, e.tokens...)
		if matches = e.sequence(0) || matches; e.malformed || len(e.tokens) > 0 {
			return true, fmt.Errorf("%s is %.80q; it must be names of profiles with !, & and |, and parentheses where & and | meet", v.origin, expression)
		}
		if v == legacy {
			p.legacyOrder = max(p.legacyOrder, 1+slices.Index(r.profiles, expression))
		}
	}
	return matches, nil
}

var profileToken = regexp.MustCompile(`[()&|!]|[^()&|!\s]+`)

// profileExpression evaluates the like of "prod & (eu | us)".
type profileExpression struct {
	tokens, active []string
	malformed      bool
}

func (e *profileExpression) take(token string) bool {
	found := len(e.tokens) > 0 && e.tokens[0] == token
	if found {
		e.tokens = e.tokens[1:]
	}
	return found
}

// sequence is operands with one kind of operator between them.
func (e *profileExpression) sequence(depth int) bool {
	result := e.operand(depth)
	if len(e.tokens) > 0 && e.tokens[0] == "&" {
		for e.take("&") {
			result = e.operand(depth) && result
		}
		return result
	}
	for e.take("|") {
		result = e.operand(depth) || result
	}
	return result
}

func (e *profileExpression) operand(depth int) bool {
	switch {
	case len(e.tokens) == 0 || depth > maxDepth:
	case e.take("!"):
		return !e.operand(depth + 1)
	case e.take("("):
		if result := e.sequence(depth + 1); e.take(")") {
			return result
		}
	case profileName().MatchString(e.tokens[0]):
		name := e.tokens[0]
		return e.take(name) && slices.Contains(e.active, name)
	}
	e.malformed = true
	return false
}
