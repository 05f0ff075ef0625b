package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cron"
)

// MaxPartitions is the most partitions that a group may have.
const MaxPartitions = 65536

// Job is an entry of simba.jobs.
type Job struct {
	Name    string
	Enabled bool
	// Partitions is zero for a job that runs on one leader.
	Partitions int
	// Even and Grace are nil unless they were given.
	Even  *bool
	Grace *time.Duration

	// Command is a program and its arguments, given as a list. Shell is a command
	// given as one string, for a shell to run. At most one of them is set.
	Command []string
	Shell   string
	// Environment has NAME=VALUE entries to add, sorted by name.
	Environment []string
	Directory   string

	schedule    *simba.Schedule
	adjustments []func(simba.Schedule) simba.Schedule
}

// Schedule gives the job's schedule, or nil for a job that is kept running. The
// program's own, if not nil, counts where the settings have none.
func (j Job) Schedule(own *simba.Schedule) (*simba.Schedule, error) {
	base := cmp.Or(j.schedule, own)
	if base == nil {
		if len(j.adjustments) > 0 {
			return nil, errors.New("initial-delay, timeout, catch-up and attempts need a schedule: cron, every, fixed-delay or fixed-rate")
		}
		return nil, nil
	}
	schedule := *base
	for _, adjust := range j.adjustments {
		schedule = adjust(schedule)
	}
	return &schedule, schedule.Validate()
}

const (
	nameField        = "name"
	commandField     = "command"
	environmentField = "environment"
)

var (
	jobFields = strings.Fields(`name enabled cron zone every fixed-delay fixed-rate initial-delay timeout catch-up attempts
		partitions even command environment directory grace`)
	knownFields = bySquashed(jobFields)
)

// jobDraft says which keys a job has. Its id is its name, or its place in a list.
type jobDraft struct {
	id        string
	order     int
	arguments map[int]bool
	variables map[string]bool
}

func (d *jobDraft) key(field string) string { return "simba.jobs[" + d.id + "]." + field }

// jobKey is the canonical key for a path below simba.jobs. Names may have dots,
// so the name is whatever comes before the field.
func (s *settings) jobKey(path []string, v value) string {
	at := len(path) - 1
	for i := at - 1; i > 0; i-- {
		if field := squash(path[i]); field == environmentField || field == commandField && i == len(path)-2 && isIndex(path[i+1]) {
			at = i
		}
	}
	field, below := knownFields[squash(path[at])], strings.Join(path[at+1:], ".")
	switch {
	case at == 0 && v.Text == "":
		s.draft(path[0])
		return ""
	case at == 0:
		s.failf("%s must have keys below it, such as cron or command", v.Origin)
		return ""
	case field == "":
		misspelt := path[at]
		if at > 1 && nearest(path[at-1], jobFields) == environmentField && len(path[at-1]) > 2 {
			misspelt = path[at-1] // the last segment is a variable
		}
		s.unknown(v.Origin, misspelt, jobFields)
		return ""
	}
	d := s.draft(strings.Join(path[:at], "."))
	switch {
	case field == environmentField && below == "" && v.Text != "", field == environmentField && isIndex(below):
		s.failf("%s must map the names of variables to their values", v.Origin)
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

func (s *settings) draft(id string) *jobDraft {
	if s.drafts[id] == nil {
		s.drafts[id] = &jobDraft{id: id, order: len(s.drafts), arguments: map[int]bool{}, variables: map[string]bool{}}
	}
	return s.drafts[id]
}

func (s *settings) jobs() (jobs []Job) {
	seen := map[string]bool{}
	for _, d := range slices.SortedFunc(maps.Values(s.drafts), func(a, b *jobDraft) int { return a.order - b.order }) {
		job := s.job(d)
		if seen[job.Name] {
			s.failf("job %q is declared twice", job.Name)
		}
		seen[job.Name], jobs = true, append(jobs, job)
	}
	return jobs
}

func (s *settings) job(d *jobDraft) Job {
	name := s.text(d.key(nameField))
	job := Job{Name: cmp.Or(name, d.id), Enabled: s.boolean(d.key("enabled"), true), Directory: s.text(d.key("directory"))}
	job.Partitions, _ = s.integer(d.key("partitions"), 1, MaxPartitions)
	if even, ok := s.optionalBoolean(d.key("even")); ok {
		job.Even = &even
	}
	if grace, ok := s.duration(d.key("grace")); ok {
		job.Grace = &grace
	}
	for _, variable := range slices.Sorted(maps.Keys(d.variables)) {
		job.Environment = append(job.Environment, variable+"="+s.exact(d.key(environmentField+"."+variable)))
	}
	err := cmp.Or(simba.ValidateName(job.Name), s.readCommand(d, &job), s.readSchedule(d, &job))
	if name == "" && isIndex(d.id) {
		err = errors.New("a job in a list needs a name")
	}
	if err != nil {
		s.failf("job %.130q: %w", job.Name, err)
	}
	return job
}

// In an argument these are for the command's own shell, not for us: the variables
// that describe a run, and a shell's ${NAME:-default}.
var shellPlaceholder = regexp.MustCompile(`\\?(\$\{(?:SIMBA_(?:NAME|TOKEN|PARTITIONS?|SCHEDULED_AT|ATTEMPT)\b|\w+:-))`)

func (s *settings) readCommand(d *jobDraft, job *Job) error {
	line, _ := s.raw(d.key(commandField))
	if job.Shell = strings.TrimSpace(line.Text); job.Shell != "" && len(d.arguments) > 0 {
		return errors.New("its command is given both as a string and as a list")
	}
	for i := range len(d.arguments) {
		argument, ok := s.raw(d.key(commandField + "." + strconv.Itoa(i)))
		if !ok {
			return fmt.Errorf("its command lacks item %d", i)
		}
		if argument.Rank == fromFile {
			argument.Text = shellPlaceholder.ReplaceAllString(argument.Text, `\$1`)
		}
		job.Command = append(job.Command, s.expand(argument, true))
	}
	return nil
}

func (s *settings) readSchedule(d *jobDraft, job *Job) error {
	var kinds []string
	for field, build := range map[string]func(time.Duration) simba.Schedule{
		"every": simba.Every, "fixed-delay": simba.FixedDelay, "fixed-rate": simba.FixedRate,
	} {
		if period, ok := s.duration(d.key(field)); ok {
			kinds, job.schedule = append(kinds, field), new(build(period))
		}
	}
	switch spec, zone := s.text(d.key("cron")), s.text(d.key("zone")); {
	case spec == "-": // Spring's way to switch a job off
		job.Enabled = false
	case spec != "":
		var inZone cron.Option
		if zone != "" {
			inZone = cron.WithZone(zone)
		}
		schedule, err := cron.Parse(spec, inZone)
		if err != nil {
			return err
		}
		kinds, job.schedule = append(kinds, "cron"), &schedule
	case zone != "":
		return errors.New("zone goes with cron")
	}
	if slices.Sort(kinds); len(kinds) > 1 {
		return fmt.Errorf("it has more than one schedule: %s", strings.Join(kinds, " and "))
	}
	job.adjustments = s.adjustments(d)
	if job.schedule == nil {
		return nil
	}
	_, err := job.Schedule(nil)
	return err
}

func (s *settings) adjustments(d *jobDraft) (adjustments []func(simba.Schedule) simba.Schedule) {
	adjust := func(field string, with func(simba.Schedule, time.Duration) simba.Schedule) {
		if duration, ok := s.duration(d.key(field)); ok {
			adjustments = append(adjustments, func(schedule simba.Schedule) simba.Schedule { return with(schedule, duration) })
		}
	}
	adjust("initial-delay", simba.Schedule.WithInitialDelay)
	adjust("timeout", simba.Schedule.WithTimeout)
	adjust("catch-up", simba.Schedule.WithCatchUp)
	if n, ok := s.integer(d.key("attempts"), 1, math.MaxInt32); ok {
		adjustments = append(adjustments, func(schedule simba.Schedule) simba.Schedule { return schedule.WithAttempts(n) })
	}
	return adjustments
}
