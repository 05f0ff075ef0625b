package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const applicationJSON = "SPRING_APPLICATION_JSON"

// environment has the variables that may be settings. Beside a file, Spring's count in
// all the forms that Spring takes, such as spring.profiles.active.
func (s *settings) environment(hasFile bool) *part {
	var doc document
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		e := newEntry(name, s.variables[name])
		e.path = splitKey(strings.ToLower(strings.ReplaceAll(name, "_", ".")))
		if len(e.path) > 0 && (isVariableName(name) || hasFile && e.path[0] == "spring") {
			doc = append(doc, e)
		}
	}
	// NODES_10 comes after NODES_9.
	slices.SortStableFunc(doc, func(a, b entry) int { return len(a.written[0]) - len(b.written[0]) })
	return newPart(doc, "", fromEnvironment)
}

func readApplicationJSON(environment *part) (*part, error) {
	documents := []document{nil}
	if v := environment.named["spring.application.json"]; strings.TrimSpace(v.text) != "" {
		var err error
		if documents, err = parseJSON([]byte(v.text)); err != nil {
			return nil, fmt.Errorf("%s is not a JSON object", applicationJSON) // the cause may quote a password
		}
	}
	// For Spring a null there leaves the weaker sources' value.
	doc := slices.DeleteFunc(documents[0], func(e entry) bool { return e.text == "" && !e.quoted })
	return newPart(doc, applicationJSON, fromJSON), nil
}

var notAlphanumeric = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN]`) })

// environmentLayer ignores unknown variables: Kubernetes and an enclosing simba
// both set some. An empty one is unset, except that an empty store is an error.
func (s *settings) environmentLayer(environment *part) layer {
	jobKeys := map[string][]string{}
	for _, d := range s.drafts {
		for _, field := range jobFields {
			if field != environmentField && field != commandField && field != nameField {
				squashed := squash("simba.jobs." + notAlphanumeric().ReplaceAllString(d.id, "") + field)
				jobKeys[squashed] = append(jobKeys[squashed], d.key(field))
			}
		}
	}
	l := layer{}
	for _, e := range environment.entries {
		v, last := environment.value(e), len(e.path)-1
		key, ofJobs := knownKeys[squash(e.key())], jobKeys[squash(e.key())]
		list := knownKeys[squash(strings.Join(e.path[:last], ""))]
		switch {
		case v.text == "" && key != storeKey && !strings.HasSuffix(key, "url"):
		case len(ofJobs) > 1:
			s.failf("%s could be any of %s; use a placeholder in the file", v.origin, strings.Join(slices.Sorted(slices.Values(ofJobs)), " and "))
		case len(ofJobs) == 1:
			l[ofJobs[0]] = v
		case slices.Contains(retiredKeys, key):
			s.warnings = append(s.warnings, v.origin+" is a setting of Simba 4, and is ignored")
		case key != "":
			l[key] = v
		case slices.Contains(listKeys, list) && isIndex(e.path[last]):
			l.addItem(list, v)
		}
	}
	return l
}
