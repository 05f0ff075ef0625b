package config

import (
	"cmp"
	"regexp"
	"strings"
)

// isLookalike is true of a key in a file that Spring would take for one of its own only
// as the name of a variable, such as SPRING_DATASOURCE_URL in an imported .env file.
func isLookalike(e entry, key string) bool {
	return strings.HasPrefix(key, "spring.") && !isIndex(e.path[len(e.path)-1]) && spelling(e.path) != spelling(splitKey(key))
}

var systemProperty = regexp.MustCompile(`(?:^|[\s"'])-D((?:spring\.|simba\.backend|simba\.zookeeper\.)[^\s=]*)=["']?([^\s"']*)`)

// checkLookalikes compares the settings with those that the application may or may not
// get, depending on how it is started. They matter only if they differ.
func (s *settings) checkLookalikes(parts []*part, hasFile bool) {
	for _, p := range parts {
		for _, e := range p.entries {
			key := settingKey(e.path)
			if effective, _ := s.lookup(key); isLookalike(e, key) && effective.rank == fromFile {
				s.compare(key, p.value(e), "Spring takes this spelling only for a variable; write "+key)
			}
		}
	}
	if !hasFile {
		return
	}
	for _, variable := range []string{"JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"} {
		for _, match := range systemProperty.FindAllStringSubmatch(s.variables[variable], -1) {
			if key := settingKey(splitKey(match[1])); key != "" {
				v := value{scalar: scalar{text: match[2]}, origin: variable + ": -D" + key, rank: fromEnvironment}
				s.compare(key, v, "the JVM's options are not followed here; give the same value in "+strings.ToUpper(variableSpelling.Replace(key)))
			}
		}
	}
}

func settingKey(path []string) string {
	return cmp.Or(knownKeys[squash(strings.Join(path, ""))], controlKey(path))
}

func (s *settings) compare(key string, other value, flaw string) {
	effective, _ := s.lookup(key)
	ours, _ := s.resolve(effective, true)
	if theirs, _ := s.resolve(other, true); ours == theirs || effective.rank == fromOverride {
		return
	}
	if other.flaw = flaw; knownKeys[squash(key)] == "" {
		s.doubtf("%w", other.fault())
	} else {
		s.merged[key] = other
	}
}
