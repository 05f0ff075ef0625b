package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/internal/config"
	"github.com/simba-go/simba/internal/config/zone"
)

const ticksPerJob = 3

// checkAgent prints what the agent would do.
func checkAgent(g *globals, s *settings, jobs []job) error {
	var text strings.Builder
	for _, warning := range s.Warnings {
		g.log.say(slog.LevelWarn, warning)
	}
	if why := switchedOff(s.Config); why != "" {
		fmt.Fprintln(&text, why)
	}
	if s.Enabled {
		store, url, err := g.store.open()
		if err != nil {
			return err
		}
		store.Close()
		fmt.Fprintf(&text, "store %s, lease %v\n", backend.Redact(url), s.Timing.Lease)
	}
	fmt.Fprintf(&text, "files %s\nprofiles %s\n", strings.Join(s.Files, ", "), cmp.Or(strings.Join(s.Profiles, ", "), "none"))
	code := 0
	for _, j := range jobs {
		entry := j.entry
		fmt.Fprintf(&text, "\n%s %s\n", printable.Cell(j.Name), whenItRuns(entry))
		if j.off || !entry.HasCommand() {
			continue
		}
		describeJob(&text, entry, *cmp.Or(entry.Grace, &s.grace))
		if result, ok := checkProgram(j.command); !ok {
			code = result.Status
			writeFact(&text, "problem", result.Problem)
		}
		if j.Schedule != nil {
			if ticks := comingTicks(*j.Schedule, entry.Timetable.Location(), ticksPerJob); len(ticks) > 0 {
				fmt.Fprintf(&text, "  coming ticks\n    %s\n", strings.Join(ticks, "\n    "))
			}
		}
	}
	if _, err := os.Stdout.WriteString(text.String()); err != nil {
		return outputError(err)
	}
	return exitWith(code)
}

func whenItRuns(entry config.Job) string {
	switch t := entry.Timetable; {
	case !entry.Enabled:
		return "is switched off"
	case !entry.HasCommand():
		return "has no command, so the agent does not run it"
	case t.Cron != "":
		return "runs by cron " + strings.ReplaceAll(strconv.Quote(t.Cron), `\n`, `" and "`)
	case t.Every != nil:
		return "runs every " + t.Every.String()
	case t.FixedDelay != nil:
		return "runs with a fixed delay of " + t.FixedDelay.String()
	case t.FixedRate != nil:
		return "runs at a fixed rate of " + t.FixedRate.String()
	}
	return "is kept running"
}

// describeJob shows only the names of variables, whose values may be passwords.
func describeJob(text *strings.Builder, entry config.Job, grace time.Duration) {
	var variables []string
	for _, variable := range entry.Environment {
		name, _, _ := strings.Cut(variable, "=")
		variables = append(variables, name)
	}
	writeFact(text, "command", entry.Shown)
	writeFact(text, "directory", entry.Directory)
	writeFact(text, "environment", strings.Join(variables, ", "))
	if entry.Partitions > 0 {
		writeFact(text, "partitions", strconv.Itoa(entry.Partitions))
	}
	t := entry.Timetable
	if t.Cron != "" {
		writeFact(text, "zone", describeZone(t.Location()))
	}
	if t.Timeout != nil && *t.Timeout > 0 {
		writeFact(text, "timeout", t.Timeout.String())
	} else if t.HasKind() {
		writeFact(text, "timeout", "none")
	}
	if t.Attempts != nil {
		writeFact(text, "attempts", strconv.Itoa(*t.Attempts))
	}
	if t.Jitter != nil {
		writeFact(text, "jitter", t.Jitter.String())
	}
	if entry.FinishTimeout != nil {
		writeFact(text, "finish", entry.FinishTimeout.String())
	}
	writeFact(text, "grace", grace.String())
	writeFact(text, "on-failure", config.HideSecrets(entry.OnFailure))
	writeFact(text, "on-success", config.HideSecrets(entry.OnSuccess))
	writeFact(text, "health-cmd", config.HideSecrets(entry.Health.Command))
	if entry.KeepOutput {
		writeFact(text, "output", "its tail is stored in the history")
	}
}

func describeZone(location *time.Location) string {
	if location == time.Local {
		return "Local, here " + zone.Name(location)
	}
	return location.String()
}

// writeFact leaves out an empty value, and keeps the lines of a script under each other.
func writeFact(text *strings.Builder, label, value string) {
	for line := range strings.Lines(value) {
		if line = strings.TrimSuffix(line, "\n"); strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !strconv.IsPrint(r) }) {
			line = strconv.Quote(line)
		}
		fmt.Fprintf(text, "  %-12s %s\n", label, line)
		label = ""
	}
}
