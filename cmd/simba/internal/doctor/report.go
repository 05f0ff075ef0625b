package doctor

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK Status = "ok"
	// Unknown means that the check could not be made.
	Unknown Status = "unknown"
	// Warn means that leases work, but more slowly, or only until a crash or a failover.
	Warn Status = "warn"
	// Fail means that leases do not work, or are not safe even while the store stays up.
	Fail Status = "fail"
)

var bySeverity = []Status{OK, Unknown, Warn, Fail}

// Finding is what a check found, and what to do about it.
type Finding struct {
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

func fine(format string, args ...any) Finding {
	return Finding{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func unknown(err error, fix string) Finding { return Finding{Unknown, err.Error(), fix} }

// worst returns the first of the gravest findings.
func worst(findings ...Finding) Finding {
	return slices.MaxFunc(findings, func(a, b Finding) int {
		return slices.Index(bySeverity, a.Status) - slices.Index(bySeverity, b.Status)
	})
}

// Check is a named finding.
type Check struct {
	Name string `json:"name"`
	Finding
}

// Report is all the checks of a store.
type Report struct {
	Store string `json:"store"`
	// Fit is set unless a check failed.
	Fit    bool    `json:"fit"`
	Checks []Check `json:"checks"`
}

func (r *Report) add(name string, f Finding) {
	r.Checks = append(r.Checks, Check{name, f})
	r.Fit = r.Fit && f.Status != Fail
}

// AllOK says whether every check was made and found nothing.
func (r Report) AllOK() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status != OK })
}

// WriteText writes a line for each check, and one for its fix.
func (r Report) WriteText(w io.Writer) error {
	var text bytes.Buffer
	const row = "%-7s  %-15s  %s\n"
	for _, c := range r.Checks {
		fmt.Fprintf(&text, row, c.Status, c.Name, printable.Line(c.Detail))
		if c.Fix != "" {
			fmt.Fprintf(&text, row, "", "", "Fix: "+printable.Line(c.Fix))
		}
	}
	verdict := "is fit for leases"
	if !r.Fit {
		verdict = "is not fit for leases"
	} else if !r.AllOK() {
		verdict += ", subject to the checks that are not ok"
	}
	fmt.Fprintf(&text, "\n%s %s.\n", printable.Line(r.Store), verdict)
	_, err := text.WriteTo(w)
	return err
}
