package migrate

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
)

// Report prints records as they come, so that any number of them fits in memory.
type Report interface {
	List(records []*Record) error
	// End closes the report of a run, which may have failed.
	End(s Summary, failure error) error
}

// NewReport writes tables and sentences, or one JSON object on one line.
func NewReport(w io.Writer, asJSON bool) Report {
	if asJSON {
		return &jsonReport{w: w}
	}
	return &textReport{w: w}
}

type jsonReport struct {
	w     io.Writer
	begun bool
}

const jsonOpening = `{"records":[`

func (j *jsonReport) List(records []*Record) error {
	if len(records) == 0 {
		return nil
	}
	list, err := printable.JSON(records)
	if err != nil {
		return err
	}
	before := jsonOpening
	if j.begun {
		before = ","
	}
	j.begun = true
	_, err = fmt.Fprintf(j.w, "%s%s", before, list[1:len(list)-1])
	return err
}

func (j *jsonReport) End(s Summary, failure error) error {
	for _, list := range []*[]string{&s.Steps, &s.Notes, &s.Rollback, &s.Next} {
		*list = append([]string{}, *list...)
	}
	s.Collisions = append([]Collision{}, s.Collisions...)
	ending := struct {
		Summary
		Error *string `json:"error"`
	}{Summary: s}
	if failure != nil {
		ending.Error = new(failure.Error())
	}
	fields, err := printable.JSON(ending)
	if err != nil {
		return err
	}
	before := jsonOpening
	if j.begun {
		before = ""
	}
	_, err = fmt.Fprintf(j.w, "%s],%s\n", before, fields[1:])
	return err
}

type textReport struct {
	w     io.Writer
	begun bool
}

func (t *textReport) List(records []*Record) error {
	var text bytes.Buffer
	row := func(cells ...any) {
		text.Write(bytes.TrimRight(fmt.Appendf(nil, "%-5s  %-32s  %12s  %-10s  %s", cells...), " "))
		text.WriteByte('\n')
	}
	for _, r := range records {
		if !t.begun {
			t.begun = true
			row("KIND", "NAME", "4.x TOKEN", "CARRY", "REMARKS")
		}
		token, carry := "-", "-"
		if r.Token > 0 {
			token = strconv.FormatInt(r.Token, 10)
		}
		if r.Carry != NoToken {
			carry = string(r.Carry)
		}
		row(r.Kind, printable.Cell(r.Name), token, carry, remarks(r))
	}
	_, err := text.WriteTo(t.w)
	return err
}

func remarks(r *Record) string {
	note := printable.Line(r.Note)
	if !r.Active {
		return note
	}
	owners := make([]string, len(r.Owners))
	for i, owner := range r.Owners {
		owners[i] = printable.Cell(owner)
	}
	return strings.TrimSuffix("ACTIVE: "+cmp.Or(strings.Join(owners, ", "), "?")+"; "+note, "; ")
}

func (t *textReport) End(s Summary, failure error) error {
	var text bytes.Buffer
	section := func(title string, lines ...string) {
		if len(lines) == 0 {
			return
		}
		if t.begun {
			text.WriteByte('\n')
		}
		t.begun = true
		fmt.Fprintln(&text, title)
		for _, line := range lines {
			fmt.Fprintln(&text, "  -", printable.Line(line))
		}
	}
	if failure == nil {
		section("Found:", s.Counts.sentences()...)
		var collisions []string
		for _, c := range s.Collisions {
			collisions = append(collisions, c.Place+": "+c.Problem+" "+c.Fix)
		}
		section("Collisions:", collisions...)
	}
	if s.DryRun {
		section("Would do:", s.Steps...)
	} else {
		section("Done:", append(about(s.Counts.Deleted, "Delete the 4.x records (%d)."), s.Steps...)...)
	}
	if failure == nil {
		section("Note:", s.Notes...)
	}
	section("To roll back:", s.Rollback...)
	section("Next:", s.Next...)
	_, err := text.WriteTo(t.w)
	return err
}

func (c Counts) sentences() []string {
	found := []string{fmt.Sprintf("4.x mutexes: %d; groups: %d; active: %d; names that JVM nodes refuse: %d.",
		c.Mutexes, c.Groups, c.Active, c.InvalidNames)}
	if c.Carried+c.Pending+c.Held+c.Impossible > 0 {
		found = append(found, fmt.Sprintf("Tokens carried: %d (%d by this run); pending: %d; held by 5.x: %d; impossible: %d. The highest is %d.",
			c.Carried, c.Raised, c.Pending, c.Held, c.Impossible, c.HighestToken))
	}
	return found
}
