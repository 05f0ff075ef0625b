package simbaprom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/testing/testserver"
	"github.com/simba-go/simba/simbaprom"
)

func Example() {
	client, err := simba.New(memory.New())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	fmt.Println(prometheus.NewRegistry().Register(simbaprom.New(client)))
	// Output: <nil>
}

// epoch is the second at which virtual time begins.
const epoch = 946684800

func observed(t *testing.T, test func(t *testing.T, client *simba.Client, scrape func(want ...string) string)) {
	observedOn(t, func() backend.Backend { return memory.New() }, test)
}

func observedOn(t *testing.T, store func() backend.Backend, test func(*testing.T, *simba.Client, func(want ...string) string)) {
	synctest.Test(t, func(t *testing.T) {
		client, err := simba.New(store(), simba.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(simbaprom.New(client))
		test(t, client, func(want ...string) string {
			t.Helper()
			synctest.Wait()
			families, err := registry.Gather()
			if err != nil {
				t.Fatal(err)
			}
			var text strings.Builder
			for _, family := range families {
				_, _ = expfmt.MetricFamilyToText(&text, family)
			}
			for _, line := range want {
				if !strings.Contains(text.String(), "\n"+line+"\n") {
					t.Errorf("no line %s in:\n%s", line, &text)
				}
			}
			return text.String()
		})
	})
}

func TestAnElectionFromStartToStop(t *testing.T) {
	observed(t, func(t *testing.T, client *simba.Client, scrape func(...string) string) {
		election := client.Election("report")
		go election.Schedule(t.Context(), simba.FixedDelay(time.Hour), func(context.Context, *simba.Term) error { //nolint:errcheck // stopped below
			time.Sleep(2 * time.Second)
			return nil
		})
		time.Sleep(11 * time.Second)
		scrape(`simba_leadership{name="report"} 1`, `simba_session_state{state="live"} 1`, `simba_session_state{state="opening"} 0`,
			`simba_session_renew_seconds_count 2`, `simba_work_seconds_sum{name="report",outcome="completed"} 2`,
			`simba_work_seconds_max{name="report",outcome="completed"} 2`, `simba_work_seconds_count{name="report",outcome="failed"} 0`)
		election.StepDown(time.Hour)
		time.Sleep(4 * time.Minute)
		scrape(`simba_leadership{name="report"} 0`, `simba_revocations_total{kind="election",reason="stepped_down"} 1`,
			`simba_work_seconds_max{name="report",outcome="completed"} 0`)
		if err := election.Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
		scrape(`simba_work_seconds_count{name="report",outcome="completed"} 1`)
		if text := scrape(); strings.Contains(text, "report") {
			t.Errorf("a stopped election keeps its series:\n%s", text)
		}
	})
}

func TestLocksAreNeverLabelsAndPartitionsUpToALimit(t *testing.T) {
	observed(t, func(t *testing.T, client *simba.Client, scrape func(...string) string) {
		err := client.Lock("invoice-42").Do(t.Context(), func(context.Context, *simba.Term) error {
			scrape("simba_locks_held 1")
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		go client.Group("billing.eu", 200).Schedule(t.Context(), simba.Every(time.Minute), //nolint:errcheck // ends with the client
			func(_ context.Context, _ *simba.Term, partition int) error {
				if partition == 7 {
					return errors.New("no")
				}
				return nil
			})
		time.Sleep(90 * time.Second)
		text := scrape("simba_locks_held 0", `simba_work_seconds_count{name="",outcome="completed"} 1`,
			`simba_work_seconds_count{name="billing.eu",outcome="completed"} 199`, `simba_partitions_held{name="billing.eu"} 200`,
			`simba_job_last_success_timestamp_seconds{name="billing.eu"} 0`, timeLine("due", "billing.eu", 60))
		scrape(`simba_leadership{name="billing.eu.127"} 1`, `simba_work_seconds_count{name="billing.eu.7",outcome="failed"} 1`)
		if strings.Contains(text, "invoice") || strings.Contains(text, "billing.eu.128") {
			t.Error(text)
		}
	})
}

func TestALossThatOnlyTheReleaseFindsIsCounted(t *testing.T) {
	var store backend.Backend
	newStore := func() backend.Backend { store = memory.New(); return store }
	observedOn(t, newStore, func(t *testing.T, client *simba.Client, scrape func(...string) string) {
		scrape("simba_lost_before_release_total 0")
		err := client.Lock("job").Do(t.Context(), func(ctx context.Context, term *simba.Term) error {
			_, err := store.(backend.Breaker).Break(ctx, backend.BreakRequest{Lease: backend.Lease{Name: "job", Token: term.Token()}})
			return err
		})
		if !errors.Is(err, simba.ErrTermExpired) {
			t.Errorf("Do gave %v", err)
		}
		scrape("simba_lost_before_release_total 1")
	})
}

func timeLine(metric, name string, second float64) string {
	return fmt.Sprintf("simba_job_%s_timestamp_seconds{name=%q} %g", metric, name, epoch+second)
}

func TestATickStaysDueUntilARunSucceeds(t *testing.T) {
	observed(t, func(t *testing.T, client *simba.Client, scrape func(...string) string) {
		var runs atomic.Int32
		election := client.Election("report")
		go election.Schedule(t.Context(), simba.Every(time.Minute), func(context.Context, *simba.Term) error { //nolint:errcheck // ends with the client
			switch runs.Add(1) {
			case 2:
				return errors.New("no")
			case 3:
				time.Sleep(130 * time.Second)
			}
			return nil
		})
		time.Sleep(150 * time.Second)
		scrape(timeLine("last_success", "report", 60), timeLine("due", "report", 120), `simba_job_missed_ticks_total{name="report"} 0`)
		time.Sleep(170 * time.Second)
		scrape(timeLine("last_success", "report", 310), timeLine("due", "report", 360), `simba_job_missed_ticks_total{name="report"} 2`)
		election.StepDown(time.Hour)
		if text := scrape(); strings.Contains(text, "simba_job_due") {
			t.Errorf("a standby says when the job is due:\n%s", text)
		}
	})
}

func TestANilClientHasNoSeries(t *testing.T) {
	if n := testutil.CollectAndCount(simbaprom.New(nil)); n != 0 {
		t.Errorf("%d series", n)
	}
}

func TestAlertRules(t *testing.T) {
	promtool, err := testserver.Program{Name: "promtool", Debian: "prometheus"}.Find()
	testserver.Check(t, err)
	if out, err := exec.CommandContext(t.Context(), promtool, "test", "rules", "testdata/alerts_test.yml").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
