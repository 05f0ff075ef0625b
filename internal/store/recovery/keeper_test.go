package recovery

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

const lease = 15 * time.Second

// store is a Source whose clock and server the test sets.
type store struct {
	Sight
	locked bool
	writes int
}

func newStore() *store { return &store{Sight: Sight{Now: 1_000_000_000, Server: "first"}} }

func (s *store) Look(context.Context) (Sight, error) {
	seen := s.Sight
	if s.Marker.Created != 0 {
		seen.Suspicion = ""
		if s.Marker.Server != s.Server {
			seen.Suspicion = backend.CauseServerChanged
		}
	}
	return seen, nil
}

func (s *store) Replace(_ context.Context, seen Sight, next Marker) (bool, error) {
	if s.locked || seen.Marker.Written != s.Marker.Written {
		return false, nil
	}
	s.Marker, s.writes = next, s.writes+1
	return true, nil
}

func (s *store) pass(d time.Duration) { s.Now += d.Milliseconds() }

func (s *store) ago(d time.Duration) int64 { return s.Now - d.Milliseconds() }

func (s *store) newcomer() *Keeper { return NewKeeper(s, Wait{}) }

func wantWait(t *testing.T, k *Keeper, lease time.Duration, cause backend.RecoveryCause, remaining time.Duration) backend.Recovery {
	t.Helper()
	got, err := k.Check(t.Context(), Client{Lease: lease}, nil)
	if err != nil || got.Cause != cause || got.Remaining != remaining {
		t.Fatalf("got %+v, %v; want %q for %v", got, err, cause, remaining)
	}
	return got
}

func TestAServerThatStartedEmptyWaitsForWhatIsLeftOfALease(t *testing.T) {
	for uptime, want := range map[time.Duration]time.Duration{4 * time.Second: 11 * time.Second, time.Hour: 0} {
		s := newStore()
		s.Suspicion, s.LostBy = backend.CauseEmptyStart, s.ago(uptime)
		wantWait(t, NewKeeper(s, FixedWait(0)), lease, "", 0)
		if got := wantWait(t, s.newcomer(), lease, backend.CauseEmptyStart, want); got.At.UnixMilli() != s.ago(uptime) {
			t.Errorf("the loss is put at %v", got.At)
		}
	}
}

func TestANewServerWaitsInFullHoweverLongAgoItStarted(t *testing.T) {
	s := newStore()
	wantWait(t, s.newcomer(), lease, "", 0)
	s.pass(12 * time.Hour)
	s.Server, s.LostBy = "second", s.ago(time.Hour)
	if got := wantWait(t, s.newcomer(), lease, backend.CauseServerChanged, lease); got.At.UnixMilli() != s.ago(time.Hour) {
		t.Errorf("the loss is put at %v", got.At)
	}
}

func TestAnOlderCopyIsNoticedByAClientThatKnewTheNewer(t *testing.T) {
	s := newStore()
	survivor := s.newcomer()
	wantWait(t, survivor, lease, "", 0)
	older := s.Marker
	for range 2 {
		s.pass(lease)
		wantWait(t, survivor, lease, "", 0)
	}
	s.pass(time.Hour)
	s.Marker = older
	wantWait(t, s.newcomer(), lease, "", 0)
	wantWait(t, survivor, lease, backend.CauseWritesLost, lease)
}

func TestASurvivorDoesNotBlameAnEmptyStoreOnARestartLongAgo(t *testing.T) {
	s := newStore()
	survivor := s.newcomer()
	wantWait(t, survivor, lease, "", 0)
	s.pass(time.Hour)
	s.Marker, s.Suspicion, s.LostBy = Marker{}, backend.CauseEmptyStart, s.ago(time.Minute)
	wantWait(t, survivor, lease, backend.CauseWritesLost, lease)
}

// The server may have started with all its data, and been emptied a moment ago.
func TestASurvivorCountsTheWaitFromWhenTheStoreWasFoundEmpty(t *testing.T) {
	s := newStore()
	survivor := s.newcomer()
	wantWait(t, survivor, lease, "", 0)
	s.pass(time.Minute)
	s.Marker, s.Suspicion, s.LostBy = Marker{}, backend.CauseEmptyStart, s.ago(10*time.Second)
	wantWait(t, s.newcomer(), lease, backend.CauseEmptyStart, lease-10*time.Second)
	s.pass(time.Second)
	wantWait(t, survivor, lease, backend.CauseWritesLost, lease-time.Second)
}

func TestASurvivorWithALongerLeaseLengthensTheWait(t *testing.T) {
	s := newStore()
	slow := s.newcomer()
	wantWait(t, slow, time.Minute, "", 0)
	s.pass(time.Second)
	s.Marker, s.Suspicion = Marker{}, backend.CauseKeysDropped
	wantWait(t, s.newcomer(), lease, backend.CauseKeysDropped, lease)
	s.pass(time.Second)
	wantWait(t, slow, time.Minute, backend.CauseWritesLost, time.Minute-time.Second)
	wantWait(t, s.newcomer(), lease, backend.CauseWritesLost, time.Minute-time.Second)
}

func TestALongLeaseIsForgottenWithItsClient(t *testing.T) {
	s := newStore()
	wantWait(t, s.newcomer(), time.Hour, "", 0)
	s.pass(2 * time.Hour)
	wantWait(t, s.newcomer(), lease, "", 0)
	s.Server = "second"
	wantWait(t, s.newcomer(), lease, backend.CauseServerChanged, lease)
}

func TestManyClientsWriteTheMarkerTwiceALease(t *testing.T) {
	s := newStore()
	clients := []*Keeper{s.newcomer(), s.newcomer(), s.newcomer()}
	for range 10 * lease / time.Second {
		for _, k := range clients {
			wantWait(t, k, lease, "", 0)
		}
		s.pass(time.Second)
	}
	if s.writes < 10 || s.writes > 20 {
		t.Errorf("%d writes in ten leases", s.writes)
	}
}

func TestALockedMarkerStopsARecoveryButNoKeepAlive(t *testing.T) {
	s := newStore()
	k := s.newcomer()
	wantWait(t, k, lease, "", 0)
	s.pass(lease)
	s.locked = true
	wantWait(t, k, lease, "", 0)
	if _, err := k.Check(t.Context(), Client{Lease: lease}, &backend.Loss{}); !errors.Is(err, errContended) {
		t.Errorf("a loss that could not be noted gives %v", err)
	}
}

func TestPeekShowsAWaitThatNobodyHasNotedAndWritesNothing(t *testing.T) {
	s := newStore()
	wantWait(t, s.newcomer(), lease, "", 0)
	s.Server = "second"
	if got, err := s.newcomer().Peek(t.Context()); err != nil || got.Remaining != lease || s.writes != 1 {
		t.Errorf("got %+v, %v after %d writes", got, err, s.writes)
	}
}

func TestParseWait(t *testing.T) {
	for text, want := range map[string]Wait{"0": FixedWait(0), "1m": FixedWait(time.Minute)} {
		if got, err := ParseWait(text); err != nil || got != want {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "-1s", "25h"} {
		if _, err := ParseWait(text); err == nil || !strings.Contains(err.Error(), WaitParameter) {
			t.Errorf("%q gives the error %v", text, err)
		}
	}
}
