package config

import (
	"slices"
	"strings"
)

// defaultsID is the draft that has the keys of simba.defaults. No job's name has a control character.
const defaultsID = "\x01defaults"

// defaultsFor lists the fields that simba.defaults may have, by the kinds of schedule that they go with.
// Those for no kind go with any job.
var defaultsFor = []struct{ kinds, fields string }{
	{"", "environment directory grace on-failure on-success keep-output health-cmd health-interval health-failures"},
	{"cron every fixed-delay fixed-rate", "timeout jitter finish-timeout"},
	{"cron every", "catch-up attempts"},
	{"fixed-delay fixed-rate", "initial-delay"},
	{"cron", "zone"},
}

func placeInDefaults(e entry) (jobPlace, bool) {
	if len(e.path) < 2 || squash(e.path[0]) != "simba" || squash(e.path[1]) != "defaults" {
		return jobPlace{}, false
	}
	return jobPlace{name: defaultsID, path: e.path[2:]}, true
}

func (s *settings) defaultsKey(at jobPlace, v value) string {
	var allowed []string
	for _, each := range defaultsFor {
		allowed = append(allowed, strings.Fields(each.fields)...)
	}
	switch {
	case len(at.path) == 0:
	case at.field() == "":
		s.unknown(v.origin, at.path[0], allowed)
		return ""
	case !slices.Contains(allowed, at.field()):
		s.failf("%s is for each job to give; the defaults are %s", v.origin, strings.Join(allowed, ", "))
		return ""
	case len(at.path) > 1 && at.field() != environmentField:
		s.failf("%s: %s must be one value", v.origin, at.field())
		return ""
	}
	return s.jobKey(at, v)
}

// applyDefaults gives a job those that it lacks, and that suit its schedule.
func (s *settings) applyDefaults(defaults, d *jobDraft) {
	has := func(field string) bool {
		v, _ := s.raw(d.key(field))
		text, _ := s.resolve(v, false)
		return strings.TrimSpace(text) != ""
	}
	inherit := func(field string) {
		if v, given := s.raw(defaults.key(field)); given {
			if _, own := s.raw(d.key(field)); !own {
				s.merged[d.key(field)] = v
			}
		}
	}
	for _, each := range defaultsFor {
		if each.kinds != "" && !slices.ContainsFunc(strings.Fields(each.kinds), has) {
			continue
		}
		for field := range strings.FieldsSeq(each.fields) {
			if cron, _ := s.raw(d.key("cron")); field != "zone" || !strings.Contains(cron.text, "TZ=") {
				inherit(field)
			}
		}
	}
	for variable := range defaults.variables {
		d.variables[variable] = true
		inherit(environmentField + "." + variable)
	}
}
