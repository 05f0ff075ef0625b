package starter_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/testing/faultlink"
	"github.com/simba-go/simba/starter"
)

func Example() {
	service, err := starter.New(starter.WithSetting("simba.store", "memory:")) // or WithFile("application.yaml")
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()

	ctx, stop := context.WithCancel(context.Background())
	service.Schedule("report", simba.FixedDelay(time.Hour), func(_ context.Context, t *simba.Term) error {
		fmt.Println("running", t.Name())
		stop()
		return nil
	})
	fmt.Println(service.Run(ctx))
	// Output:
	// running report
	// <nil>
}

// newService takes settings as KEY=VALUE, with keys below "simba.".
func newService(t *testing.T, settings ...string) (*starter.Service, *bytes.Buffer) {
	t.Helper()
	var logged bytes.Buffer
	opts := []starter.Option{nil, starter.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))), starter.WithSetting("simba.store", "memory:")}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		opts = append(opts, starter.WithSetting("simba."+key, value))
	}
	service, err := starter.New(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { service.Close() })
	return service, &logged
}

func runFor(t *testing.T, service *starter.Service, d time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	return service.Run(ctx)
}

type counter struct{ atomic.Int32 }

func (c *counter) work(context.Context, *simba.Term) error { c.Add(1); return nil }

func (c *counter) each(ctx context.Context, t *simba.Term, _ int) error { return c.work(ctx, t) }

func TestRunRunsEveryKindOfJobAsConfiguredAndDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, _ := newService(t, "jobs.report.every=1m", "jobs.billing.partitions=3", "jobs.off.cron=-", "jobs.agents.command=true")
		var report, billing, shards, off, flushed counter
		service.Schedule("report", simba.FixedRate(time.Second), report.work)
		service.Schedule("off", simba.Schedule{}, off.work)
		service.SchedulePartitions("billing", 8, simba.FixedDelay(time.Hour), billing.each, starter.WithEvenSpread(), nil)
		service.LeadPartitions("shards", 5, shards.each)
		service.Lead("daemon", func(ctx context.Context, term *simba.Term) error {
			<-ctx.Done()
			if time.Sleep(time.Second); term.Valid() {
				flushed.Add(1)
			}
			return nil
		})
		if err := runFor(t, service, 150*time.Second); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(report.Load(), billing.Load(), shards.Load(), off.Load(), flushed.Load()); got != "2 3 5 0 1" {
			t.Error(got)
		}
		if err := service.Run(t.Context()); !errors.Is(err, simba.ErrAlreadyStarted) {
			t.Error(err)
		}
	})
}

func TestSwitches(t *testing.T) {
	for key, hasClient := range map[string]bool{"enabled": false, "scheduling.enabled": true} {
		synctest.Test(t, func(t *testing.T) {
			service, logged := newService(t, key+"=false")
			var runs counter
			service.Lead("job", runs.work)
			began := time.Now()
			if err := runFor(t, service, time.Minute); err != nil || runs.Load() != 0 || time.Since(began) != time.Minute {
				t.Errorf("%s: %v, %d runs", key, err, runs.Load())
			}
			if (service.Client() != nil) != hasClient || service.MetricsEnabled() != hasClient {
				t.Fatalf("%s: the client is %v", key, service.Client())
			}
			if hasClient && service.Client().Lock("l").Do(t.Context(), runs.work) != nil {
				t.Error("the client does not work")
			}
			if service.Close(); !strings.Contains(logged.String(), "simba."+key+" is false") {
				t.Error(logged)
			}
		})
	}
}

func TestTheStoreIsLoggedAndNeverGuessed(t *testing.T) {
	service, logged := newService(t)
	if service.Close(); !strings.Contains(logged.String(), "store=memory:") {
		t.Error(logged)
	}
	if _, err := starter.New(); err == nil || !strings.Contains(err.Error(), "no store is configured") {
		t.Errorf("without a store: %v", err)
	}
}

func TestAWrongJobStartsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, _ := newService(t, "jobs.daemon.every=1s", "jobs.single.partitions=2", "jobs.reprot.every=1s")
		var runs counter
		for _, name := range []string{"good", "twice", "twice", "daemon", "single", ""} {
			service.Lead(name, runs.work)
		}
		service.Lead("idle", nil)
		service.Schedule("never", simba.Schedule{}, runs.work)
		service.LeadPartitions("none", 0, runs.each)
		err := runFor(t, service, time.Minute)
		for _, name := range []string{"twice", "daemon", "single", "", "idle", "never", "none", "reprot"} {
			if err == nil || !strings.Contains(err.Error(), `job "`+name+`"`) || runs.Load() != 0 {
				t.Errorf("%s: %v, %d runs", name, err, runs.Load())
			}
		}
	})
}

func TestCloseEndsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, _ := newService(t)
		service.Lead("job", new(counter).work)
		time.AfterFunc(time.Second, func() { service.Close() })
		if err := service.Run(t.Context()); !errors.Is(err, simba.ErrClosed) {
			t.Error(err)
		}
	})
}

// withoutState is a store whose table for state is missing until a time.
func withoutState(until time.Time) backend.Owned {
	link := faultlink.New(memory.New())
	link.On("ReadState", func(land func() error) error {
		if time.Now().Before(until) {
			return fmt.Errorf("%w: there is no table simba_state", errors.ErrUnsupported)
		}
		return land()
	})
	return struct {
		backend.Backend
		io.Closer
	}{link, io.NopCloser(nil)}
}

func init() {
	backend.Register("without-state", func(string) (backend.Owned, error) { return withoutState(time.Now().Add(1500 * time.Millisecond)), nil })
}

func TestJobsOutlastAMissingTableForState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, logged := newService(t, "store=without-state:")
		var report, daemon counter
		service.Schedule("report", simba.Every(time.Minute), report.work)
		service.Lead("daemon", daemon.work)
		if err := runFor(t, service, 150*time.Second); err != nil || report.Load() != 2 || daemon.Load() != 1 {
			t.Errorf("%v, with %d reports and %d terms of the daemon", err, report.Load(), daemon.Load())
		}
		if service.Close(); !strings.Contains(logged.String(), "no table simba_state") {
			t.Error(logged)
		}
	})
}

func TestASettingWinsOverAClientOption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, err := starter.New(
			starter.WithSetting("simba.store", "memory:"), starter.WithSetting("simba.session.lease-duration", "1m"),
			starter.WithClientOptions(simba.WithLeaseDuration(time.Hour), simba.WithDrift(0), simba.WithMargin(time.Second)))
		if err != nil {
			t.Fatal(err)
		}
		defer service.Close()
		synctest.Wait()
		if got := service.Client().Snapshot().Session.ValidFor; got != 59*time.Second {
			t.Errorf("the session is valid for %v", got)
		}
	})
}
