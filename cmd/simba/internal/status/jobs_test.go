package status_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/status"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
)

var (
	past   = time.Date(2020, 1, 2, 2, 30, 0, 0, time.UTC)
	future = time.Date(2220, 1, 2, 2, 30, 0, 0, time.UTC)
)

// stored is the record of a first attempt, written under token 7.
func stored(t *testing.T, outcome calendar.Outcome, millis int64, next time.Time) backend.State {
	t.Helper()
	record := calendar.Record{Settled: past, NextTick: next}
	if outcome != "" {
		record.Tick, record.Attempt, record.Outcome, record.Host, record.DurationMillis = past, 1, outcome, "web\n1", millis
	}
	value, err := record.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return backend.State{Value: value, Stamp: backend.Stamp{Token: 7}}
}

func TestJobs(t *testing.T) {
	store := listing{
		Holders: map[string]backend.Holder{"long": {Session: "a", Token: 7}},
		States: map[string]backend.State{
			"new":     stored(t, "", 0, future),
			"bill.10": stored(t, calendar.Completed, 1500, future),
			"bill.2":  stored(t, calendar.Failed, 0, past.AddDate(0, 0, 1)),
			"long":    stored(t, calendar.Running, 0, past.AddDate(0, 0, 1)),
			"crashed": stored(t, calendar.Running, 0, future),
		},
	}
	text, _ := forms(t, store, "")
	_, got, _ := strings.Cut(text, "\n\n")
	want := `JOB      LAST TICK             ATTEMPT  OUTCOME      DURATION  HOST      NEXT TICK
bill.2   2020-01-02T02:30:00Z  1        failed       0s        "web\n1"  2020-01-03T02:30:00Z
bill.10  2020-01-02T02:30:00Z  1        completed    1.5s      "web\n1"  2220-01-02T02:30:00Z
crashed  2020-01-02T02:30:00Z  1        interrupted  -         "web\n1"  2220-01-02T02:30:00Z
long     2020-01-02T02:30:00Z  1        running      -         "web\n1"  2020-01-03T02:30:00Z
new      -                     -        -            -         -         2220-01-02T02:30:00Z

bill.2: the last run failed
bill.2: nobody has run the tick at 2020-01-03T02:30:00Z
crashed: the last run was cut off
long: its run has gone on for `
	got, _, _ = strings.Cut(strings.Replace(got, "gone on for ", "gone on for \n\n\n", 1), "\n\n\n")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string]string{
		"new": `"jobs":[{"name":"new","lastTick":null,"attempt":null,"outcome":null,"durationMillis":null,"host":null,"nextTick":"2220-01-02T02:30:00Z",`,
		"bill": `},{"name":"bill.10","lastTick":"2020-01-02T02:30:00Z","attempt":1,"outcome":"completed","durationMillis":1500,` +
			`"host":"web\n1","nextTick":"2220-01-02T02:30:00Z",`,
	} {
		if _, got := forms(t, store, name); !strings.Contains(got, want) {
			t.Errorf("status %q is\n%swant\n%s", name, got, want)
		}
	}
}

func TestDamagedRunRecordHidesNoOther(t *testing.T) {
	s, err := status.Read(t.Context(), listing{States: map[string]backend.State{
		"bad": {Value: []byte(`{"version":2}`)}, "good": stored(t, calendar.Completed, 1, future),
	}}, "")
	if err != nil || len(s.Jobs) != 1 || s.Jobs[0].Name != "good" || s.Damaged["bad"] == nil {
		t.Errorf("the status is %+v, %v", s, err)
	}
}

// listings gives one after the other.
type listings []listing

func (l *listings) List(_ context.Context, req backend.ListRequest) (backend.ListResult, error) {
	if req.Slot != names.RunSlot {
		return backend.ListResult{}, nil
	}
	next := (*l)[0]
	*l = (*l)[1:]
	return backend.ListResult(next), nil
}

func TestRunThatBeginsDuringAListingIsNotInterrupted(t *testing.T) {
	running := map[string]backend.State{"a": stored(t, calendar.Running, 0, future)}
	s, err := status.Read(t.Context(), &listings{{States: running}, {States: running, Holders: map[string]backend.Holder{"a": {Token: 7}}}}, "")
	if err != nil || *s.Jobs[0].Outcome != calendar.Running {
		t.Errorf("the status is %+v, %v", s, err)
	}
}
