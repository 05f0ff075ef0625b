// Package crontab reads a user's crontab as jobs for the agent.
package crontab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/config/zone"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/names"
)

// line is one of the file that has a schedule and a command.
type line struct {
	number int
	// name is empty unless a comment gave one.
	name, spec     string
	command, input string
	variables      map[string]string
}

// reader is a file so far.
type reader struct {
	path      string
	number    int
	variables map[string]string
	name      string
	lines     []line
	warnings  []string
	faults    []error
}

const maxFaults = 20

// Read gives the jobs of a crontab, and what it cannot honour.
func Read(path string) (declared []config.Job, warnings []string, _ error) {
	if absolute, _ := filepath.Abs(path); absolute == "/etc/crontab" || filepath.Base(filepath.Dir(absolute)) == "cron.d" {
		return nil, nil, fmt.Errorf("%s: %w", path, errUserColumn)
	}
	text, err := config.ReadText(path)
	if err != nil {
		return nil, nil, err
	}
	r := &reader{path: path, variables: map[string]string{}}
	for each := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		if r.number++; len(r.faults) < maxFaults {
			r.fail(r.number, r.read(strings.TrimSpace(each)))
		}
	}
	if r.name != "" {
		r.fail(r.number, fmt.Errorf("no job follows the name %q", r.name))
	}
	declared = r.jobs()
	return declared, r.warnings, errors.Join(r.faults...)
}

var errUserColumn = errors.New("a system crontab has a column for the user, and the agent runs every job as its own; give it a copy without that column")

func (r *reader) fail(number int, err error) {
	if err != nil && len(r.faults) < maxFaults {
		r.faults = append(r.faults, fmt.Errorf("%s:%d: %w", r.path, number, err))
	}
}

func (r *reader) warn(text string) {
	r.warnings = append(r.warnings, fmt.Sprintf("%s:%d: %s", r.path, r.number, text))
}

var (
	nameComment = regexp.MustCompile(`^#\s*(?i:name):\s*(.*)$`)
	assignment  = regexp.MustCompile(`^([A-Za-z_][\w.-]*)\s*=\s*(.*)$`)
	// A line that begins with a dash is one that cronie does not log.
	jobLine = regexp.MustCompile(`^-?(@\S+|(?:[^\s\p{Z}]+[\s\p{Z}]+){4}[^\s\p{Z}]+)[\s\p{Z}]+(.+)$`)
)

func (r *reader) read(text string) error {
	switch name, variable, job := nameComment.FindStringSubmatch(text), assignment.FindStringSubmatch(text), jobLine.FindStringSubmatch(text); {
	case name != nil:
		r.name = name[1]
		return names.Validate(r.name)
	case text == "" || text[0] == '#':
		return nil
	case strings.ContainsAny(text, "\x00\uFFFD"):
		return errors.New("it is not UTF-8; save the file in that encoding")
	case variable != nil:
		return r.assign(variable[1], unquote(variable[2]))
	case job == nil:
		return errors.New("it is neither NAME=VALUE, nor five time fields and a command")
	default:
		return r.add(strings.Join(strings.Fields(job[1]), " "), job[2])
	}
}

func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}

func (r *reader) assign(name, value string) (err error) {
	switch {
	case value == "":
	case name == "MAILTO":
		r.warn("MAILTO is not honoured: output goes to the agent's log; to be told of failures, use on-failure in a YAML file, or the alert rules")
	case name == "CRON_TZ":
		_, err = zone.OfVariable(value)
	case name == "RANDOM_DELAY":
		if minutes, bad := strconv.Atoi(value); bad != nil || minutes < 0 || minutes > 24*60 {
			err = errors.New("RANDOM_DELAY must be a number of minutes, up to 1440")
		}
	}
	r.variables = maps.Clone(r.variables) // Earlier lines keep theirs.
	r.variables[name] = value
	return err
}

func (r *reader) add(spec, rest string) error {
	l := line{number: r.number, name: r.name, spec: spec, variables: r.variables}
	r.name = ""
	switch l.command, l.input = cutInput(rest); {
	case strings.EqualFold(spec, "@reboot"):
		r.warn("@reboot is not honoured, so this line does not run: leave it to the host's own cron, or keep one copy running with `simba run`")
		return nil
	case strings.TrimSpace(l.command) == "":
		return errors.New("its command is empty")
	case strings.Fields(l.command)[0] == "root":
		return errUserColumn
	case strings.Contains(spec, "~"):
		return errors.New("a random time would differ between hosts; give a fixed one, and RANDOM_DELAY to spread the jobs")
	}
	if in := l.variables["CRON_TZ"]; in != "" {
		l.spec = "CRON_TZ=" + in + " " + spec
	}
	if _, err := (jobs.Timetable{Cron: l.spec, Zone: hostZone}).Schedule(nil); err != nil {
		return err
	}
	r.lines = append(r.lines, l)
	return nil
}

const hostZone = "Local"

// cutInput takes the first % for the end of the command, and each later one for the end of a line of its
// standard input. A backslash before one makes it a plain character.
func cutInput(text string) (command, input string) {
	var parts []string
	var part strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '%':
			parts = append(parts, part.String())
			part.Reset()
		case strings.HasPrefix(text[i:], `\%`):
			part.WriteByte('%')
			i++
		case strings.HasPrefix(text[i:], `\\`):
			part.WriteString(`\\`)
			i++
		default:
			part.WriteByte(text[i])
		}
	}
	parts = append(parts, part.String())
	if input = strings.Join(parts[1:], "\n"); input != "" && !strings.HasSuffix(input, "\n") {
		input += "\n"
	}
	return parts[0], input
}

// job is that of some lines which differ only in their times.
func job(name string, lines []line) config.Job {
	first := lines[0]
	home, _ := os.UserHomeDir()
	j := config.Job{
		Name: name, Enabled: true, Input: first.input, Shown: config.HideSecrets(first.command),
		Command:   []string{cmp.Or(first.variables["SHELL"], "/bin/sh"), "-c", first.command},
		Directory: first.variables["HOME"],
	}
	// A service's account often has a home that is not there.
	if info, err := os.Stat(home); j.Directory == "" && err == nil && info.IsDir() {
		j.Directory = home
	}
	for _, variable := range slices.Sorted(maps.Keys(first.variables)) {
		j.Environment = append(j.Environment, variable+"="+first.variables[variable])
	}
	var specs []string
	for _, l := range lines {
		specs = append(specs, l.spec)
	}
	slices.Sort(specs)
	j.Timetable = jobs.Timetable{Cron: strings.Join(slices.Compact(specs), "\n"), Zone: hostZone}
	if minutes, _ := strconv.Atoi(first.variables["RANDOM_DELAY"]); minutes > 0 {
		j.Timetable.Jitter = new(time.Duration(minutes) * time.Minute)
	}
	return j
}
