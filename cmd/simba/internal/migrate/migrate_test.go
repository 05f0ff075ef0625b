package migrate_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/migrate"
	"github.com/simba-go/simba/cmd/simba/internal/migrate/simba4"
	"github.com/simba-go/simba/internal/store/layout"
)

var (
	plain   = migrate.Options{}
	dry     = migrate.Options{DryRun: true}
	abandon = migrate.Options{Abandon: true}

	// oldPlaces occur in the dump of a store only while it has 4.x data.
	oldPlaces = []string{"simba_mutex", "simba_member_4x", "simba:{", "simba-members", "/simba/x", "/simba/job-"}
)

func TestAnActiveNodeStopsEveryCommand(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"report": 7, "idle": 3})
		for name, start := range map[string]func(name, node string) func(){"report": s.Hold, "billing": s.Join} {
			stop := start(name, "0:42@10.0.0.1")
			s.unchanged(func() {
				found := s.run(checkStep, plain).stops("Stop every 4.x node")
				want(t, "who is active", found.listed[name].Owners, []string{"0:42@10.0.0.1"})
				want(t, "active names", found.Counts.Active, 1)
				want(t, "the warning of unseen nodes", strings.Contains(found.Notes[0], "cannot be seen"), true)
				want(t, "what apply lists", len(s.run(apply, plain).stops("Stop every 4.x node").listed), 1)
				s.run(cleanup, abandon).stops("Stop every 4.x node")
			})
			stop()
		}
		s.run(apply, plain).succeeds()
		found := s.run(checkStep, plain).succeeds().Counts
		want(t, "mutexes, groups and carried tokens", []int{found.Mutexes, found.Groups, found.Carried}, []int{2, 1, 2})
	})
}

func TestNextTokensAreHigher(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		// These fill several pages, and sort differently by case and by byte.
		tokens := simba4.Numbered(1100)
		maps.Copy(tokens, map[string]int64{"Zebra": 5, "_x": 6, "huge": 1<<53 + 1, "last": math.MaxInt64 - 1})
		s.Leave(tokens)
		var seen int
		found := s.run(checkStep, migrate.Options{Progress: func(_ string, n int) { seen = n }})
		want(t, "records listed and in the last progress", []int{len(found.listed), seen}, []int{len(tokens), len(tokens)})

		s.run(apply, plain).succeeds()
		want(t, "tokens that a second run raises", s.run(apply, plain).succeeds().Counts.Raised, 0)
		want(t, "deleted", s.run(cleanup, plain).succeeds().Counts.Deleted, len(tokens))
		want(t, "left", len(s.run(checkStep, plain).succeeds().listed), 0)
		for name, next := range newNode(t, s.url, time.Minute).take(slices.Collect(maps.Keys(tokens))...) {
			old := found.listed[name].Token
			if counts := !strings.HasPrefix(s.url, "zookeeper"); old == 0 || next <= old || counts && old != tokens[name] {
				t.Fatalf("%s had the token %d, was listed with %d, and now got %d", name, tokens[name], old, next)
			}
		}
	})
}

// A JVM node adds one to the stored token, and takes nothing from the clock.
func TestATokenBelowTheClockIsCarriedToo(t *testing.T) {
	onCounters(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"report": 7})
		want(t, "the carry", s.run(apply, plain).succeeds().listed["report"].Carry, migrate.Raised)
		stored, err := open(t, s.url).Backend.Holders(t.Context(), backend.HoldersRequest{Names: []string{"report"}, LastTokens: true})
		check(t, err)
		want(t, "the stored token", stored.LastTokens["report"], 7)
	})
}

func TestTheRecoveryMarkerIsLeftAlone(t *testing.T) {
	onCounters(t, func(t *testing.T, s site) {
		s.run(apply, plain).succeeds()
		check(t, newNode(t, s.url, time.Minute).Close(t.Context()))
		marker := func() []string {
			return slices.DeleteFunc(s.Dump(), func(line string) bool {
				return !strings.HasPrefix(line, "simba_lease @") && !strings.HasPrefix(line, layout.RedisMarker)
			})
		}
		before := marker()
		want(t, "the presence of a marker", len(before) > 0, true)
		want(t, "counts", s.run(checkStep, plain).succeeds().Counts, migrate.Counts{})

		s.Leave(map[string]int64{"@wait-until": high, "marker": high})
		want(t, "a name of the marker's, which is encoded", s.run(apply, abandon).succeeds().listed["@wait-until"].Carry, migrate.Raised)
		want(t, "deleted", s.run(cleanup, abandon).succeeds().Counts.Deleted, 2)
		want(t, "the marker", marker(), before)
	})
}

func TestDryRunsAndChecksWriteNothing(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"report": 7})
		s.Join("billing", "a")()
		s.unchanged(func() {
			s.run(checkStep, plain)
			want(t, "listed", len(s.run(apply, dry).succeeds().listed), 2)
		})
		s.run(apply, plain).succeeds()
		s.unchanged(func() { want(t, "listed", len(s.run(cleanup, dry).succeeds().listed), 2) })
	})
}

func TestApplyNeverLowersATokenNorTouchesAHeldLease(t *testing.T) {
	onCounters(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"ahead": high + 100})
		s.run(apply, plain).succeeds()
		holder := newNode(t, s.url, time.Minute)
		heldWith := holder.take("held")["held"]
		takeAndDie(t, s.url, "orphan")
		s.Leave(map[string]int64{"ahead": high + 9, "held": high + 50, "orphan": high + 70})

		done := s.run(apply, plain).stops("Stop the 5.x nodes")
		want(t, "carries", []migrate.Carry{done.listed["ahead"].Carry, done.listed["held"].Carry, done.listed["orphan"].Carry},
			[]migrate.Carry{migrate.Carried, migrate.Held, migrate.Raised})
		want(t, "the holder's leases", holder.holds(), []backend.Lease{{Name: "held", Token: heldWith}})
		s.run(cleanup, abandon).stops("Stop the 5.x nodes")

		check(t, holder.Close(t.Context()))
		s.run(cleanup, abandon).stops("have not been carried")
		s.run(apply, plain).succeeds()
		want(t, "tokens", newNode(t, s.url, time.Minute).take("ahead", "held", "orphan"), map[string]int64{"ahead": high + 101, "held": high + 51, "orphan": high + 71})
	})
}

// takeAndDie leaves in a name's record the id of a session that has run out.
func takeAndDie(t *testing.T, url, name string) {
	for lease := 50 * time.Millisecond; ; lease *= 2 {
		_, err := newNode(t, url, lease).Acquire(t.Context(), backend.AcquireRequest{Names: []string{name}})
		if !errors.Is(err, backend.ErrSessionExpired) {
			check(t, err)
			break
		}
	}
	store := open(t, url).Backend
	await(t, "the session's end", func() bool {
		held, err := store.Holders(t.Context(), backend.HoldersRequest{Names: []string{name}})
		check(t, err)
		return len(held.Holders) == 0
	})
}

func TestCleanupSparesNewRecordsWhateverTheOldNames(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		names := []string{"leases", "lease:x", "session", "groups", "state", "x", "group:x", "latch-0000000001"}
		for _, name := range names {
			s.Leave(map[string]int64{name: 4})
		}
		s.Join("members", "a")()
		s.run(apply, plain).succeeds()
		n := newNode(t, s.url, time.Minute)
		tokens := n.take(names...)
		check(t, n.Join(t.Context(), backend.MembershipRequest{Groups: []string{"members"}}))
		state := backend.State{Stamp: backend.Stamp{Token: tokens["x"]}, Value: []byte("kept")}
		check(t, n.Session.(backend.StateStore).WriteState(t.Context(), backend.WriteStateRequest{Name: "x", Slot: "a", State: state}))

		s.run(cleanup, plain).succeeds()
		want(t, "left", len(s.run(checkStep, plain).succeeds().listed), 0)
		for _, old := range oldPlaces {
			want(t, "the presence of "+old, s.has(old), false)
		}
		all, err := open(t, s.url).Backend.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "a"})
		check(t, err)
		want(t, "leases and members", []int{len(all.Holders), len(all.Members["members"])}, []int{len(names), 1})
		want(t, "state", all.States["x"], state)
	})
}

func TestPatternChoosesNamesAndTheirPartitions(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"billing": 1, "billing.0": 2, "billing.12": 3, "billing.eu": 4, "busy": 5})
		defer s.Hold("busy", "other-service")()
		only := migrate.Options{Pattern: "bill?ng"}
		want(t, "chosen", slices.Sorted(maps.Keys(s.run(apply, only).succeeds().listed)), []string{"billing", "billing.0", "billing.12"})
		want(t, "deleted", s.run(cleanup, only).succeeds().Counts.Deleted, 3)
		want(t, "left", slices.Sorted(maps.Keys(s.run(checkStep, plain).listed)), []string{"billing.eu", "busy"})
	})
}

func TestNamesThatTheJVMRefusesAreListedAndCarried(t *testing.T) {
	onCounters(t, func(t *testing.T, s site) {
		const unusable = "$1#2{now}\x1b[2J"
		invalid := []string{"daily report", "报表", "o'brien\\", "a}:fence", "a/b", "$1#2{now}", unusable, strings.Repeat("n", 129)}
		for _, name := range append(invalid, "fine") {
			s.Leave(map[string]int64{name: 9})
		}
		done := s.run(apply, migrate.Options{Pattern: "*"}).stops("--abandon-tokens")
		for _, name := range invalid {
			carry := migrate.Raised
			if name == unusable {
				carry = migrate.Impossible
			}
			if r := done.listed[name]; !r.InvalidName || r.Carry != carry || r.Token != 9 {
				t.Errorf("%q was listed as %+v", name, r)
			}
		}
		want(t, "the valid name", done.listed["fine"].Carry, migrate.Raised)
		s.unchanged(func() { s.run(cleanup, plain).stops("--abandon-tokens") })
		want(t, "deleted", s.run(cleanup, abandon).succeeds().Counts.Deleted, len(invalid)+1)
	})
}

func TestDeletionChecksEachRecordAgain(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"taken": 1, "idle": 2})
		s.Join("billing", "a")()
		deleted := migrate.RemoveAfter(t, open(t, s.url), func() {
			s.Hold("taken", "a")
			s.Join("billing", "b")
		})
		want(t, "deleted", deleted, 1)
		want(t, "left", slices.Sorted(maps.Keys(s.run(checkStep, plain).listed)), []string{"billing", "taken"})
	})
}

func TestDeletionSparesATokenThatHasRisen(t *testing.T) {
	onCounters(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"used": 1 << 53})
		want(t, "deleted", migrate.RemoveAfter(t, open(t, s.url), func() { s.Leave(map[string]int64{"used": 1<<53 + 1}) }), 0)
	})
}

func TestRaisingChecksEachRecordAgain(t *testing.T) {
	onCounters(t, func(t *testing.T, s site) {
		s.run(apply, plain).succeeds()
		s.Leave(map[string]int64{"taken": high + 10, "overtaken": high + 20, "free": high + 30})
		n := newNode(t, s.url, time.Minute)
		var taken int64
		migrate.RaiseAfter(t, open(t, s.url), func() {
			taken = n.take("taken")["taken"]
			s.Leave(map[string]int64{"overtaken": high + 100})
			s.run(apply, migrate.Options{Pattern: "overtaken"}).succeeds()
		})
		want(t, "tokens", n.take("taken", "overtaken", "free"), map[string]int64{"taken": taken, "overtaken": high + 101, "free": high + 31})
	})
}

func TestANodeThatReturnsMidwayIsNoticed(t *testing.T) {
	onAll(t, func(t *testing.T, s site) {
		s.Leave(map[string]int64{"report": 1})
		for _, step := range []command{apply, cleanup} {
			var stop func()
			// The first pass has read the mutex by the time it counts it.
			s.run(step, migrate.Options{Progress: func(_ string, seen int) {
				if seen == 1 && stop == nil {
					stop = s.Hold("report", "a")
				}
			}}).stops("4.x node")
			stop()
		}
		want(t, "left", len(s.run(checkStep, plain).listed), 1)
	})
}
