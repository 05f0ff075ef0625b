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
	"unicode/utf8"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config/duration"
	"github.com/simba-go/simba/internal/jobs"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/report/shellword"
)

// Job is an entry of simba.jobs.
type Job struct {
	Name    string
	Enabled bool
	// Partitions is zero for a job that runs on one leader.
	Partitions int
	// Even, Grace and FinishTimeout are nil unless they were given.
	Even                 *bool
	Grace, FinishTimeout *time.Duration

	// Command is a program and its arguments, given as a list. Shell is a command
	// given as one string, for a shell to run. At most one of them is set.
	Command []string
	Shell   string
	// Shown is the command as a shell would take it, with secrets hidden.
	Shown string
	// Environment has NAME=VALUE entries to add, sorted by name.
	Environment []string
	Directory   string
	// Input is the command's standard input.
	Input string
	// OnFailure and OnSuccess are scripts to run after it. KeepOutput stores its output's tail in the history.
	OnFailure, OnSuccess string
	KeepOutput           bool
	Health               Health
	Timetable            jobs.Timetable
}

// Health is a script that tells whether a job's leader is well. What was not given is zero.
type Health struct {
	Command  string
	Interval time.Duration
	Failures int
}

// HasCommand says that the job is for the agent, and not for a program that shares the file.
func (j Job) HasCommand() bool { return j.Command != nil || j.Shell != "" }

// Over gives a valid job: the declared one, with what this entry sets in place of its own.
func (j Job) Over(declared jobs.Job) (_ jobs.Job, err error) {
	declared.Partitions, declared.Even = cmp.Or(j.Partitions, declared.Partitions), *cmp.Or(j.Even, &declared.Even)
	if j.FinishTimeout != nil {
		declared.Options = append(slices.Clip(declared.Options), simba.WithFinishTimeout(*j.FinishTimeout))
	}
	if declared.Schedule, err = j.Timetable.Schedule(declared.Schedule); err != nil {
		return declared, err
	}
	return declared, declared.Validate()
}

const (
	nameField        = "name"
	commandField     = "command"
	environmentField = "environment"
)

var (
	jobFields = strings.Fields(`name enabled cron zone every fixed-delay fixed-rate initial-delay timeout catch-up attempts
		partitions even command environment directory grace
		jitter finish-timeout keep-output on-failure on-success health-cmd health-interval health-failures`)
	knownFields = bySquashed(jobFields)
)

func (s *settings) jobs() (entries []Job) {
	seen, defaults := map[string]bool{}, s.drafts[defaultsID]
	for _, d := range slices.SortedFunc(maps.Values(s.drafts), func(a, b *jobDraft) int { return a.order - b.order }) {
		if d == defaults {
			continue
		} else if defaults != nil {
			s.applyDefaults(defaults, d)
		}
		job := s.job(d)
		if seen[job.Name] {
			s.failf("job %q is declared twice", job.Name)
		}
		seen[job.Name], entries = true, append(entries, job)
	}
	return entries
}

func (s *settings) job(d *jobDraft) Job {
	name := s.exact(d.key(nameField))
	if v, _ := s.raw(d.key(nameField)); !v.quoted {
		name = strings.TrimSpace(name)
	}
	job := Job{Name: cmp.Or(name, d.id), Enabled: s.boolean(d.key("enabled"), true), Directory: s.text(d.key("directory"))}
	job.Partitions, _ = s.integer(d.key("partitions"), 1, names.MaxPartitions)
	job.Even, job.Grace = optional(s.optionalBoolean(d.key("even"))), s.jobDuration(d.key("grace"))
	for _, variable := range slices.Sorted(maps.Keys(d.variables)) {
		job.Environment = append(job.Environment, variable+"="+s.exact(d.key(environmentField+"."+variable)))
	}
	err := cmp.Or(names.Validate(job.Name), s.readCommand(d, &job), s.readSchedule(d, &job), s.readScripts(d, &job), s.refuseEmpty(d, job))
	switch {
	case name == "" && d.listed:
		err = errors.New("a job in a list needs a name")
	case name == "" && strings.ContainsRune(d.id, utf8.RuneError):
		err = errors.New("its name is " + notUTF8)
	}
	if err != nil {
		s.failf("%w", jobs.Fault(job.Name, err))
	}
	return job
}

// readScripts leaves their placeholders to the shell, as in a command that is one string.
func (s *settings) readScripts(d *jobDraft, job *Job) (err error) {
	script := func(field string) string {
		v, _ := s.raw(d.key(field))
		if v.flaw != "" {
			err = v.fault()
		}
		return strings.TrimSpace(v.text)
	}
	job.OnFailure, job.OnSuccess, job.Health.Command = script("on-failure"), script("on-success"), script("health-cmd")
	job.KeepOutput, job.FinishTimeout = s.boolean(d.key("keep-output"), false), s.jobDuration(d.key("finish-timeout"))
	job.Health.Failures, _ = s.integer(d.key("health-failures"), 1, math.MaxInt32)
	if interval := s.jobDuration(d.key("health-interval")); interval != nil {
		if job.Health.Interval = *interval; *interval <= 0 {
			return errors.New("health-interval must be positive")
		}
	}
	if job.FinishTimeout != nil && *job.FinishTimeout < 0 {
		return errors.New("finish-timeout must not be negative")
	}
	return err
}

// jobDuration wants a unit: a bare number is milliseconds to some, and seconds to others.
func (s *settings) jobDuration(key string) *time.Duration {
	return optional(parsed(s, key, "a duration with a unit, such as 500ms, 20s, 1h or 1d", duration.Parse))
}

// refuseEmpty catches a placeholder that came to nothing, where the command would then
// run without pause, or beside the partitions that other nodes run.
func (s *settings) refuseEmpty(d *jobDraft, job Job) error {
	fields := []string{"partitions"}
	if !job.Timetable.HasKind() {
		fields = append(fields, "cron", "every", "fixed-delay", "fixed-rate")
	}
	for _, field := range fields {
		v, set := s.raw(d.key(field))
		if text, err := s.resolve(v, false); set && err == nil && strings.TrimSpace(text) == "" && job.Enabled && job.HasCommand() {
			return fmt.Errorf("%s is empty: give a value, remove the key, or switch the job off with enabled: false", v.origin)
		}
	}
	return nil
}

// In an argument these are for the command's own shell, not for us: the variables
// that describe a run, and a shell's ${NAME:-default}.
var shellPlaceholder = regexp.MustCompile(`\\?(\$\{(?:SIMBA_(?:NAME|TOKEN|PARTITIONS?|SCHEDULED_AT|ATTEMPT)\b|\w+:-))`)

func (s *settings) readCommand(d *jobDraft, job *Job) error {
	line, _ := s.raw(d.key(commandField))
	if line.flaw != "" {
		return line.fault()
	}
	if job.Shell = strings.TrimSpace(line.text); job.Shell != "" && len(d.arguments) > 0 {
		return errors.New("its command is given both as a string and as a list")
	}
	var shown []string
	for i := range len(d.arguments) {
		argument, ok := s.raw(d.key(commandField + "." + strconv.Itoa(i)))
		if !ok {
			return fmt.Errorf("its command lacks item %d", i)
		}
		if argument.rank == fromFile && !argument.literal {
			argument.text = shellPlaceholder.ReplaceAllString(argument.text, `\$1`)
		}
		job.Command, shown = append(job.Command, s.expand(argument, true)), append(shown, shellword.Quote(s.expandOpenly(argument)))
	}
	job.Shown = cmp.Or(job.Shell, strings.Join(shown, " "))
	return nil
}

func (s *settings) readSchedule(d *jobDraft, job *Job) error {
	duration := func(field string) *time.Duration { return s.jobDuration(d.key(field)) }
	t := jobs.Timetable{
		Cron: s.text(d.key("cron")), Zone: s.text(d.key("zone")),
		Every: duration("every"), FixedDelay: duration("fixed-delay"), FixedRate: duration("fixed-rate"),
		InitialDelay: duration("initial-delay"), Timeout: duration("timeout"), CatchUp: duration("catch-up"), Jitter: duration("jitter"),
		Attempts: optional(s.integer(d.key("attempts"), 1, math.MaxInt32)),
	}
	if t.Cron == "-" { // Spring's way to switch a job off
		job.Enabled, t.Cron, t.Zone = false, "", ""
	}
	job.Timetable = t
	if !t.HasKind() && t.Zone == "" {
		return nil // the rest may adjust a schedule that the program gives
	}
	_, err := t.Schedule(nil)
	return err
}
