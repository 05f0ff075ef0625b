package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// jobDraft says which keys a job has. Its id is its name, or its place in a list.
type jobDraft struct {
	id        string
	listed    bool
	order     int
	arguments map[int]bool
	variables map[string]bool
}

func (d *jobDraft) key(field string) string { return "simba.jobs[" + d.id + "]." + field }

// jobPlace is where a key lies below simba.jobs.
type jobPlace struct {
	// name is as it was written, with any brackets around it.
	name string
	// path begins with the field, and is empty for the job itself.
	path []string
}

func (p jobPlace) isListed() bool { return p.name != unbracket(p.name) && isIndex(unbracket(p.name)) }

func (p jobPlace) field() string {
	if len(p.path) == 0 {
		return ""
	}
	return knownFields[squash(p.path[0])]
}

var jobsSection = regexp.MustCompile(`^(?i:simba[.\x00]jobs)(?:[.\x00]|(\[))`)

// placeInJobs cuts a key into a job's name and the rest. A name may be any text, so it is
// a whole key of the file if a field stands below that, and else whatever comes before the field.
func placeInJobs(e entry) (jobPlace, bool) {
	written := strings.Join(e.written, "\x00")
	section := jobsSection.FindStringSubmatch(written)
	if section == nil {
		return jobPlace{}, false
	}
	keys := strings.Split(written[len(section[0])-len(section[1]):], "\x00")
	text := joinKeys(keys)
	bounds := segmentPattern.FindAllStringIndex(text, -1)
	if strings.HasPrefix(text, ".") { // the name may have nothing but dots
		bounds = slices.Insert(bounds, 0, []int{0, 0})
	}
	if below := splitKey(joinKeys(keys[1:])); len(below) > 0 && knownFields[squash(below[0])] != "" {
		// Below "a.environment" a key in capitals is a variable, though it be TIMEOUT.
		if !strings.HasSuffix(keys[0], "."+environmentField) || slices.Contains(jobFields, below[0]) {
			bounds = [][]int{{0, len(keys[0])}}
			for _, b := range segmentPattern.FindAllStringIndex(text[len(keys[0]):], -1) {
				bounds = append(bounds, []int{len(keys[0]) + b[0], len(keys[0]) + b[1]})
			}
		}
	}
	var path []string
	for _, b := range bounds {
		path = append(path, unbracket(text[b[0]:b[1]]))
	}
	at := len(path) - 1
	for i := at - 1; i > 0; i-- {
		if field := squash(path[i]); field == environmentField || field == commandField && i == len(path)-2 && isIndex(path[i+1]) {
			at = i
		}
	}
	if at < 1 {
		return jobPlace{name: text}, true
	}
	return jobPlace{strings.TrimSuffix(text[:bounds[at][0]], "."), path[at:]}, true
}

// jobKey is the canonical key for a place, or "" if there is none.
func (s *settings) jobKey(at jobPlace, v value) string {
	switch {
	case len(at.path) == 0 && v.text == "":
		s.draft(at)
		return ""
	case len(at.path) == 0:
		s.failf("%s must have keys below it, such as cron or command", v.origin)
		return ""
	case at.field() == "" && isIndex(at.path[0]) && slices.Contains(jobFields, at.name[strings.LastIndexByte(at.name, '.')+1:]):
		s.failf("%s: only command takes a list; give one value", v.origin)
		return ""
	case at.field() == "":
		misspelt := at.path[0]
		if above := splitKey(at.name); len(above) > 1 && nearest(above[len(above)-1], jobFields) == environmentField {
			misspelt = above[len(above)-1] // the last segment is a variable
		}
		s.unknown(v.origin, misspelt, jobFields)
		return ""
	}
	d, field, below := s.draft(at), at.field(), strings.Join(at.path[1:], ".")
	switch {
	case field == environmentField && below == "" && v.text != "", field == environmentField && isIndex(below):
		s.failf("%s must map the names of variables to their values", v.origin)
	case below == "":
		return d.key(field)
	case field == commandField:
		index, _ := strconv.Atoi(below)
		d.arguments[index], below = true, strconv.Itoa(index)
	default:
		d.variables[below] = true
	}
	return d.key(field + "." + below)
}

func (s *settings) draft(at jobPlace) *jobDraft {
	id := unbracket(at.name)
	if s.drafts[id] == nil {
		s.drafted++
		s.drafts[id] = &jobDraft{id: id, listed: at.isListed(), order: s.drafted, arguments: map[int]bool{}, variables: map[string]bool{}}
	}
	return s.drafts[id]
}

// dropReplacedLists makes way for a part's lists. As in Spring, a list replaces a weaker
// one whole: otherwise a shorter command would end in the other's arguments.
func (s *settings) dropReplacedLists(p *part) {
	drop := func(prefix string) {
		maps.DeleteFunc(s.merged, func(key string, _ value) bool { return strings.HasPrefix(key, prefix) })
	}
	for _, e := range p.entries {
		at, _ := placeInJobs(e)
		switch d := s.drafts[unbracket(at.name)]; {
		case d == nil:
		case at.field() == nameField && at.isListed():
			for id, d := range s.drafts {
				if d.listed {
					drop(d.key(""))
					delete(s.drafts, id)
				}
			}
		case at.field() == commandField:
			drop(d.key(commandField))
			clear(d.arguments)
		}
	}
}
