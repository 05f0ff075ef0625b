package status_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/cmd/simba/internal/status"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

// fleet is real clients on one store, in virtual time.
type fleet struct {
	*testing.T
	store backend.Backend
}

type node struct {
	*simba.Client
	link *faultlink.Link
}

func (f fleet) node(host string) node {
	link := faultlink.New(f.store)
	client, err := simba.New(link, simba.WithLogger(slog.New(slog.DiscardHandler)), simba.WithMetadata(map[string]string{"host": host}))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = client.Close() })
	return node{client, link}
}

func (f fleet) schedule(host string, schedule simba.Schedule, work simba.Work) node {
	n := f.node(host)
	go func() { _ = n.Election("job").Schedule(f.Context(), schedule, work) }()
	synctest.Wait()
	return n
}

func (f fleet) read() status.Status {
	synctest.Wait()
	s, err := status.Read(f.Context(), f.store.(backend.Lister), "")
	if err != nil {
		f.Fatal(err)
	}
	return s
}

func takes(d time.Duration, err error) simba.Work {
	return func(ctx context.Context, _ *simba.Term) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var errBroken = errors.New("exit status 3")

func TestWhatCountsAsTrouble(t *testing.T) {
	const s, m = time.Second, time.Minute
	hourly, minutely := simba.Every(time.Hour), simba.Every(m)
	for name, c := range map[string]struct {
		arrange func(fleet)
		want    string
	}{
		"a healthy job through a deploy": {want: "", arrange: func(f fleet) {
			for range 4 {
				n := f.schedule("a", minutely, takes(5*s, nil))
				time.Sleep(61 * s)
				_ = n.Close()
			}
			f.schedule("a", minutely, takes(5*s, nil))
		}},
		"a paused job": {want: "", arrange: func(f fleet) {
			_ = f.schedule("a", minutely, takes(s, nil)).Job("job").Pause(f.Context())
			time.Sleep(10 * m)
		}},
		"a tick that jitter delays": {want: "", arrange: func(f fleet) {
			f.schedule("a", hourly.WithJitter(time.Hour), takes(s, nil))
			time.Sleep(62 * m)
		}},
		"a failure that a repeat has mended": {want: "", arrange: func(f fleet) {
			result := errBroken
			n := f.schedule("a", hourly, func(context.Context, *simba.Term) error { return result })
			time.Sleep(61 * m)
			result = nil
			_ = n.Job("job").Trigger(f.Context(), simba.WaitForRun())
		}},
		"a leader killed in mid-run": {want: "interrupted lost_term", arrange: func(f fleet) {
			killed := f.schedule("a", hourly, takes(10*m, nil))
			f.schedule("b", hourly, takes(10*m, nil))
			time.Sleep(61 * m)
			killed.link.Fail()
			time.Sleep(m)
		}},
		"the only node killed": {want: "lost_term no_node", arrange: func(f fleet) {
			killed := f.schedule("a", hourly, takes(s, nil))
			killed.link.Fail()
			time.Sleep(m)
		}},
		"a failed run and a handover": {want: "failed", arrange: func(f fleet) {
			first := f.schedule("a", hourly, takes(s, errBroken))
			f.schedule("b", hourly, takes(s, nil))
			time.Sleep(61 * m)
			_ = first.Close()
		}},
		"the only node stopped": {want: "no_node", arrange: func(f fleet) { _ = f.schedule("a", hourly, takes(s, nil)).Close() }},
		"a run that hangs through ticks": {want: "hung", arrange: func(f fleet) {
			f.schedule("a", simba.Every(s), takes(time.Hour, nil))
			time.Sleep(16 * s)
		}},
		"a job that always fails, and is running": {want: "failed", arrange: func(f fleet) {
			f.schedule("a", minutely, takes(30*s, errBroken))
			time.Sleep(3*m + 10*s)
		}},
		"a fixed delay that fails": {want: "failed", arrange: func(f fleet) {
			f.schedule("a", simba.FixedDelay(s), takes(s, errBroken))
			time.Sleep(69 * s)
		}},
		"a night that was missed": {want: "missed", arrange: func(f fleet) {
			_ = f.schedule("a", hourly.WithCatchUp(m), takes(s, nil)).Close()
			time.Sleep(90 * m)
			f.schedule("a", hourly.WithCatchUp(m), takes(s, nil))
		}},
		"a daemon that keeps failing": {want: "failed flapping", arrange: func(f fleet) {
			for _, host := range []string{"a", "b"} {
				go func() { _ = f.node(host).Election("job").Run(f.Context(), takes(m, errBroken)) }()
			}
			time.Sleep(210 * s)
		}},
		"all nodes drained": {want: "no_leader", arrange: func(f fleet) {
			n := f.schedule("a", hourly, takes(s, nil))
			_, _ = n.Drain(f.Context(), "a")
			n.Election("job").StepDown(0)
		}},
		"once that fails, and is not called again": {want: "failed overdue", arrange: func(f fleet) {
			_, _ = f.node("a").Lock("job").Once(f.Context(), minutely, takes(s, errBroken))
			time.Sleep(3 * m)
		}},
		"a resize that waits": {want: "count_mismatch", arrange: func(f fleet) {
			for _, count := range []int{2, 4} {
				go func() {
					_ = f.node("a").Group("job", count).Run(f.Context(), func(context.Context, *simba.Term, int) error { return nil })
				}()
				time.Sleep(m)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := fleet{t, memory.New()}
				c.arrange(f)
				time.Sleep(2 * s) // for the journal
				troubles := f.read().Troubles
				var kinds []string
				for _, trouble := range troubles {
					kinds = append(kinds, string(trouble.Kind))
				}
				if slices.Sort(kinds); strings.Join(kinds, " ") != c.want {
					t.Errorf("the troubles are %q, want %s", troubles, c.want)
				}
			})
		})
	}
}

func TestAJobShowsWhenItReallyRanAndWill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := fleet{t, memory.New()}, time.Now()
		schedule := simba.Every(time.Hour).WithAttempts(9)
		_ = f.schedule("a", schedule, takes(0, nil)).Close()
		time.Sleep(80 * time.Minute)
		f.schedule("a", schedule, takes(0, errBroken))
		time.Sleep(20 * time.Second)
		job := f.read().Jobs[0]
		got := fmt.Sprint(job.LastTick.Sub(began), job.LastRun.Started.Sub(began), job.NextRun.Sub(began), job.NextTick.Sub(began), job.Failures, " ", job.LastRun.Why())
		if want := "1h0m0s 1h20m15s 1h20m31s 2h0m0s 5 exit status 3"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestAHolderIsMarkedFromItsFirstMissedRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fleet{t, memory.New()}
		n := f.schedule("a", simba.Every(time.Hour), takes(0, nil))
		for range 20 {
			if time.Sleep(time.Second); f.read().Leases[0].Late {
				t.Fatal("a healthy holder is marked")
			}
		}
		n.link.Fail()
		time.Sleep(6100 * time.Millisecond)
		if s := f.read(); !s.Leases[0].Late || !s.Elections[0].Leader.Late || !s.Sessions[0].Late {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestANameStaysOneWordOfACommand(t *testing.T) {
	for name, want := range map[string]string{
		"a/b.1": "a/b.1", "it's $HOME; x": `'it'\''s $HOME; x'`, "--all": "-- --all",
		" a  b": "' a  b'", "a\u00a0b": `'a'"$(printf '\302\240')"'b'`,
	} {
		if got := status.Command("pause", name); got != "simba pause "+want {
			t.Errorf("got %s", got)
		}
	}
}
