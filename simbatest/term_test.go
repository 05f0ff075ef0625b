package simbatest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/simbatest"
)

var workCauses = map[simba.Reason]error{
	simba.ReasonStopped:        simba.ErrDraining,
	simba.ReasonSteppedDown:    simba.ErrDraining,
	simba.ReasonDeadlinePassed: simba.ErrTermExpired,
	simba.ReasonSessionExpired: simba.ErrTermExpired,
	simba.ReasonTakenOver:      simba.ErrTermExpired,
}

func endAndResume(t *testing.T, reason simba.Reason) {
	term, control := simbatest.NewTerm(t, "report")
	wantIs(t, "a checkpoint", term.Checkpoint(t.Context(), []byte("row 7")), nil)
	control.End(reason)
	control.End(simba.ReasonStopped)
	want(t, "the reason", term.Reason(), reason)
	wantIs(t, "the term's cause", context.Cause(term.Context()), simba.ErrTermExpired)
	wantIs(t, "the work's cause", context.Cause(control.WorkContext()), workCauses[reason])
	wantIs(t, "a late checkpoint", term.Checkpoint(t.Context(), nil), simba.ErrTermExpired)

	next, _ := control.Next()
	value, _, err := next.LastCheckpoint(t.Context())
	wantIs(t, "reading", err, nil)
	want(t, "the checkpoint", string(value), "row 7")
	want(t, "the next token is higher", next.Token() > term.Token(), true)
}

func TestTermEndsForEachReason(t *testing.T) {
	for reason := range workCauses {
		t.Run(string(reason), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { endAndResume(t, reason) })
			if reason != simba.ReasonDeadlinePassed {
				endAndResume(t, reason)
			}
		})
	}
}

func TestTermDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, control := simbatest.NewTerm(t, "report", simbatest.WithClientOptions(simba.WithLeaseDuration(time.Second)))
		want(t, "within the lease", term.Remaining() < time.Second, true)
		control.Drain()
		time.Sleep(time.Minute)
		wantIs(t, "the work's cause", context.Cause(control.WorkContext()), simba.ErrDraining)
		wantIs(t, "flushing", term.Checkpoint(term.Context(), nil), nil)
		control.Next()
		want(t, "the reason", term.Reason(), simba.ReasonTakenOver)
	})
}
