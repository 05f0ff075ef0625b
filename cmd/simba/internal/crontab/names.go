package crontab

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simba-go/simba/internal/config"
)

// jobs names the lines. A name comes from the command alone, so it stays when lines are moved or
// their times edited. Lines with one command are one job, with the ticks of them all.
func (r *reader) jobs() (declared []config.Job) {
	settingsOf := map[string]map[string]bool{}
	for _, l := range r.lines {
		if l.name == "" {
			if settingsOf[l.what()] == nil {
				settingsOf[l.what()] = map[string]bool{}
			}
			settingsOf[l.what()][l.settings()] = true
		}
	}
	var order []string
	byName := map[string][]line{}
	for _, l := range r.lines {
		identity := l.what()
		if len(settingsOf[identity]) > 1 {
			identity += l.settings() // One command under different variables is different work.
		}
		name := cmp.Or(l.name, fmt.Sprintf("%s-%.4x", programOf(l.command), sha256.Sum256([]byte(identity))))
		if earlier := byName[name]; earlier == nil {
			order = append(order, name)
		} else if earlier[0].what() != l.what() || earlier[0].settings() != l.settings() {
			r.fail(l.number, fmt.Errorf("the name %q is that of line %d too, which has another command or other variables", name, earlier[0].number))
		}
		byName[name] = append(byName[name], l)
	}
	for _, name := range order {
		declared = append(declared, job(name, byName[name]))
	}
	return declared
}

func (l line) what() string { return strings.Join(strings.Fields(l.command), " ") + "\x00" + l.input }

// settings are the variables that may change what the command does.
func (l line) settings() (text string) {
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		if name != "CRON_TZ" && name != "MAILTO" {
			text += "\x00" + name + "=" + l.variables[name]
		}
	}
	return text
}

var (
	// preamble is what often comes before the program that matters.
	preamble    = regexp.MustCompile(`^(\s*(cd\s+\S+\s*(&&|;)|\w+=("[^"]*"|'[^']*'|\S*)|(\S*/)?(nice|env|exec|sh|bash|python3?|php|perl|ruby|node))\s)*\s*`)
	programName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,39}$`)
)

func programOf(command string) string {
	if words := strings.Fields(preamble.ReplaceAllString(command, "")); len(words) > 0 && programName.MatchString(path.Base(words[0])) {
		return path.Base(words[0])
	}
	return "cron"
}
