package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/journal"
	"github.com/simba-go/simba/internal/report/shellword"
)

// Trouble is one thing that needs a look. This file is the one place that decides what does, for
// status --check, the page and the metrics.
type Trouble struct {
	// Name is empty for the store as a whole.
	Name string      `json:"name"`
	Kind TroubleKind `json:"kind"`
	Text string      `json:"text"`
	// Command is one that tells more, or acts on it.
	Command string `json:"command"`
	// Operated is the name or, for a partition, its group's.
	Operated string `json:"-"`
}

func (t Trouble) String() string {
	if t.Name == "" {
		return t.Text
	}
	return printable.Cell(t.Name) + ": " + t.Text
}

// TroubleKind classifies a [Trouble]. docs/operating.md has each one's rule.
type TroubleKind string

// The kinds of trouble.
const (
	Recovering    TroubleKind = "recovering"
	Damaged       TroubleKind = "damaged"
	NoNode        TroubleKind = "no_node"
	NoLeader      TroubleKind = "no_leader"
	CannotStart   TroubleKind = "cannot_start"
	LostTerm      TroubleKind = "lost_term"
	Flapping      TroubleKind = "flapping"
	Failed        TroubleKind = "failed"
	Interrupted   TroubleKind = "interrupted"
	Missed        TroubleKind = "missed"
	Overdue       TroubleKind = "overdue"
	Hung          TroubleKind = "hung"
	Unowned       TroubleKind = "unowned"
	CountMismatch TroubleKind = "count_mismatch"
)

const (
	// overdueAfter allows for clocks that differ, and for cron starting `simba once` late.
	overdueAfter = time.Minute
	// recent is how long a lost term, or a failure of work that is kept running, counts.
	recent = 10 * time.Minute
	// A leader flaps after this many recent terms that ended badly, or this many of any kind.
	flappingBadly, flappingAnyhow = 3, 8
)

// Command is a line for a shell, in which the name stays one word.
func Command(verb, name string) string {
	if strings.HasPrefix(name, "-") {
		verb += " --"
	}
	return "simba " + verb + " " + shellword.QuotePrintably(name)
}

// finder collects the troubles of one listing.
type finder struct {
	*listing
	found []Trouble
	// name and operated are what it is looking at.
	name, operated string
}

func (f *finder) add(kind TroubleKind, verb, format string, args ...any) {
	f.found = append(f.found, Trouble{Name: f.name, Operated: f.operated, Kind: kind, Text: fmt.Sprintf(format, args...), Command: Command(verb, f.operated)})
}

func (s *Status) findTroubles(l *listing, only string) []Trouble {
	f := &finder{listing: l}
	if s.Recovery != nil {
		f.found = append(f.found, Trouble{Kind: Recovering, Text: s.Recovery.Explain(), Command: "simba doctor"})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Damaged)) {
		f.found = append(f.found, Trouble{Name: name, Operated: name, Kind: Damaged, Text: "its record is damaged", Command: "simba doctor"})
	}
	missing := l.cannotStart()
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if f.name, f.operated = name, name; belongsTo(name, only) && len(l.standing[name])+len(l.counts[name])+len(l.Members[name]) == 0 && l.Holders[name].Token == 0 {
			f.found = append(f.found, Trouble{Name: name, Operated: name, Kind: CannotStart, Command: "simba agent --check",
				Text: "no node can start it; its program or directory is missing on " + printable.Cell(missing[name])})
		}
	}
	for _, group := range s.Groups {
		f.name, f.operated = group.Name, group.Name
		f.lookAtGroup(group)
	}
	for _, election := range s.Elections {
		f.name, f.operated = election.Name, election.Name
		f.lookAtElection(election)
		f.lookAtTerms()
	}
	for _, job := range s.Jobs {
		f.name, f.operated = job.Name, job.Operated
		if f.lookAtLastRun(job); job.Running != nil {
			f.lookAtRunning(job)
		} else if job.NextRun != nil && l.at.Sub(*job.NextRun) > overdueAfter {
			f.add(Overdue, "status", "nobody has run the tick at %s", timestamp(*cmp.Or(job.NextTick, job.NextRun)))
		}
		if job.Operated != job.Name {
			f.lookAtTerms()
		}
	}
	return f.found
}

func (f *finder) lookAtGroup(g Group) {
	unowned := g.Unowned()
	if len(g.Members)+len(g.Waiting) == 0 && len(unowned) == len(g.Owners) {
		f.add(NoNode, "forget", "it has lost all its nodes")
		return
	}
	if _, agreed := g.Count(); !agreed {
		f.add(CountMismatch, "status", "the members disagree on the number of partitions")
	}
	if len(unowned) > 0 {
		f.add(Unowned, "status", "no owner for %s", ranges(unowned))
	}
}

func (f *finder) lookAtElection(e Election) {
	var ended time.Time
	if terms := f.summaries[e.Name].Terms; len(terms) > 0 {
		ended = terms[len(terms)-1].Ended
	}
	switch {
	case e.State == Abandoned:
		f.add(NoNode, "forget", "it has lost all its nodes")
	case e.State == Vacant && !slices.ContainsFunc(e.Standbys, func(n Node) bool { return !n.Drained }):
		f.add(NoLeader, "status", "nobody leads it, since all its nodes are on drained hosts")
		f.found[len(f.found)-1].Command = Command("undrain", e.Standbys[0].Host)
	case e.State == Vacant && !ended.IsZero() && f.at.Sub(ended) > overdueAfter:
		f.add(NoLeader, "status", "nobody has led it since %s", timestamp(ended))
	}
	if last := e.LastFailure; last != nil && last.Started != nil && last.DurationMillis != nil &&
		f.at.Sub(*last.Started)-time.Duration(*last.DurationMillis)*time.Millisecond < recent {
		f.add(Failed, "history", "its work failed: %s", last.Why())
	}
}

func (f *finder) lookAtTerms() {
	terms := f.summaries[f.name].Terms
	var lost *journal.Term
	bad, all := 0, 0
	for i, term := range terms {
		// A term that was lost ended at about the time that the next began.
		isLost, ended := term.Ended.IsZero(), term.Ended
		if i+1 < len(terms) {
			ended = terms[i+1].Began
		} else if isLost = isLost && f.isCutOff(f.name, names.SummarySlot) && f.Holders[f.name].Token == 0; isLost {
			ended = f.at
		}
		if f.at.Sub(term.Began) < recent {
			all++
		}
		if f.at.Sub(ended) < recent && (isLost || term.Failed) {
			if bad++; isLost {
				lost = &terms[i]
			}
		}
	}
	if lost != nil {
		f.add(LostTerm, "status", "its leader on %s lost its term, by a crash or for want of the store", printable.Cell(lost.Host))
	}
	if bad >= flappingBadly || all >= flappingAnyhow {
		f.add(Flapping, "history", "its leader keeps changing: %d terms have begun or ended badly within %v", max(bad, all), recent)
	}
}

func (f *finder) lookAtLastRun(j Job) {
	last, ended := j.LastRun, time.Time{}
	if last != nil && last.Started != nil {
		ended = last.Started.Add(time.Duration(*cmp.Or(last.DurationMillis, new(int64))) * time.Millisecond)
	}
	switch why := ""; {
	case last == nil:
	case last.Outcome == calendar.Failed:
		if last.Error != nil {
			why = ": " + last.Why()
		}
		if j.Failures > 1 {
			f.add(Failed, "history", "the last %d runs failed%s", j.Failures, why)
		} else {
			f.add(Failed, "history", "the last run failed%s", why)
		}
	case last.Outcome == calendar.Interrupted && j.Kind != journal.Fixed: // That begins anew with each term.
		f.add(Interrupted, "history", "the last run was cut off")
	}
	// Ticks that came due during a run are skipped by design.
	if miss := f.summaries[j.Name].LastMissed; miss != nil && miss.Trigger == 0 && j.Running == nil && miss.Tick.After(ended) {
		f.add(Missed, "history", "the tick at %s was missed", timestamp(miss.Tick))
	}
}

func (f *finder) lookAtRunning(j Job) {
	s, began := f.summaries[j.Name], cmp.Or(j.Running.Started, j.Running.Tick)
	if began == nil {
		return
	}
	var limit time.Duration
	switch {
	case s.TimeoutMillis > 0:
		limit = time.Duration(s.TimeoutMillis)*time.Millisecond + overdueAfter
	case j.Kind == journal.Fixed && j.LastRun != nil && j.LastRun.DurationMillis != nil:
		limit = max(time.Duration(max(15*s.PeriodMillis, 10**j.LastRun.DurationMillis))*time.Millisecond, overdueAfter)
	case j.Kind == journal.Fixed:
		limit = max(time.Duration(15*s.PeriodMillis)*time.Millisecond, time.Hour)
	case j.NextTick != nil && j.LastTick != nil:
		const leastOverrun = 5 * time.Second
		period := j.NextTick.Sub(*j.LastTick)
		limit = period + min(max(2*period, leastOverrun), overdueAfter)
	}
	if took := f.at.Sub(*began); limit > 0 && took > limit {
		f.add(Hung, "history", "its run has gone on for %v, and keeps others from starting", took.Round(time.Second))
	}
}
