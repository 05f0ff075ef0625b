package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A near miss is the profile PROD beside settings for prod. They do not count for an
// application with that profile either, but the slip may have been made on this host alone.

// findNearMisses gives, by active profile, the one that was probably meant.
func (r *reader) findNearMisses() map[string]string {
	fold := func(name string) string { return strings.ToLower(notAlphanumeric().ReplaceAllString(name, "")) }
	misses := map[string]string{}
	for _, profile := range r.profiles {
		if r.hasSettings(profile) {
			continue
		}
		lower := strings.ToLower(profile)
		spellings := []string{lower, fold(profile), notAlphanumeric().ReplaceAllString(lower, "-"), notAlphanumeric().ReplaceAllString(lower, "_")}
		for _, name := range slices.Concat(r.mentioned, spellings) {
			if fold(name) == fold(profile) && !slices.Contains(r.profiles, name) && r.hasSettings(name) {
				misses[profile] = name
				break
			}
		}
	}
	return misses
}

// hasSettings says that a document, a group or a file is for a profile.
func (r *reader) hasSettings(profile string) bool {
	_, isGroup := r.control(groupSection + profile)
	return isGroup || slices.Contains(r.mentioned, profile) ||
		slices.ContainsFunc(r.roots, func(root *part) bool { return len(r.existing(root.imports[0], profile)) > 0 })
}

// weighNearMisses reads the sources again with the profiles that were probably meant. If
// those give another store than url, that is a doubt, and otherwise worth a warning.
func (s *settings) weighNearMisses(sources Sources, url string) {
	if len(s.nearMisses) == 0 {
		return
	}
	sameStore := false
	if corrected, err := gather(sources, s.nearMisses); err == nil {
		other, _ := corrected.storeURL()
		sameStore = other == url
	}
	for _, profile := range slices.Sorted(maps.Keys(s.nearMisses)) {
		miss := fmt.Sprintf("the profile %q is active, and the settings for %q do not count", profile, s.nearMisses[profile])
		if sameStore {
			s.warnings = append(s.warnings, miss)
		} else {
			s.doubtf("%s", miss)
		}
	}
}
