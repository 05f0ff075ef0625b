//go:build unix

package e2e_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/engine/assign"
)

const partitions = 8

// settle waits until each partition's latest command is on the node that the
// weights name, and returns the start of each.
func settle(t *testing.T, s *e2e.Site, nodes int) (latest [partitions]e2e.Entry) {
	t.Helper()
	s.AwaitSessions(nodes)
	pids := map[string]string{}
	for _, session := range s.Status().Sessions {
		pids[session.ID] = session.Metadata["pid"]
	}
	members := slices.Sorted(maps.Keys(pids))
	e2e.Await(t, "the partitions to settle", func() bool {
		latest = [partitions]e2e.Entry{}
		for _, entry := range s.Journal() {
			latest[entry.Partition] = entry
		}
		for partition, owner := range assign.Plain(partitions, members) {
			if entry := latest[partition]; entry.Event != "start" || strconv.Itoa(s.NodeOf(entry).PID()) != pids[members[owner]] {
				return false
			}
		}
		return true
	})
	return latest
}

func TestOnlyPartitionsThatChangeOwnerStop(t *testing.T) {
	s := parallelSite(t)
	join := func() *e2e.Process {
		return s.StartProbe("run shards --partitions 8 --lease-duration 9s", "-linger", "200ms")
	}
	for range 3 {
		join()
	}
	before := settle(t, s, 3)
	change := func(nodes int, act func()) {
		seen := len(s.Journal())
		act()
		after := settle(t, s, nodes)
		var events [partitions][]string
		for _, entry := range s.Journal()[seen:] {
			events[entry.Partition] = append(events[entry.Partition], entry.Event)
		}
		for p := range partitions {
			var want []string
			if after[p].Node != before[p].Node {
				want = []string{"terminated", "exit", "start"}
			}
			if !slices.Equal(events[p], want) || want != nil && after[p].Token <= before[p].Token {
				t.Errorf("partition %d went from %+v to %+v through %q, want %q", p, before[p], after[p], events[p], want)
			}
		}
		before = after
	}
	change(4, func() { join() })
	change(3, func() { s.NodeOf(before[0]).Signal(syscall.SIGTERM).WantExit(0) })
}

func TestPartitionsCommandIsStartedAgain(t *testing.T) {
	t.Parallel()
	for _, verb := range [][]string{{"run"}, {"schedule", "--fixed-delay", "50ms"}} {
		s := e2e.NewSite(t)
		const script = `echo $SIMBA_TOKEN >> $SIMBA_PARTITION
			echo $SIMBA_NAME $SIMBA_PARTITION/$SIMBA_PARTITIONS terms $(uniq $SIMBA_PARTITION | wc -l) run $(wc -l < $SIMBA_PARTITION)`
		s.Start(append(verb, "a", "--partitions", "2", "--", "sh", "-c", script)...).
			AwaitOutput("a 0/2 terms 1 run 2").AwaitOutput("a 1/2 terms 1 run 2").Signal(syscall.SIGTERM).WantExit(0)
	}
}

func TestEvenSpread(t *testing.T) {
	s := parallelSite(t)
	for range 4 {
		s.Start("run", "shards", "--partitions", "16", "--even", "--", "sleep", "300")
	}
	e2e.Await(t, "four partitions on each node", func() bool {
		held := map[string]int{}
		for _, lease := range s.Status().Leases {
			held[lease.Session]++
		}
		return slices.Equal(slices.Collect(maps.Values(held)), []int{4, 4, 4, 4})
	})
}

func TestAMemberWithAnotherCountWaitsForTheOthersToGo(t *testing.T) {
	s := parallelSite(t)
	old := s.StartProbe("run shards --partitions 1")
	s.AwaitEntry("start", 1)
	s.StartProbe("run shards --partitions 2").AwaitOutput("stays out")
	e2e.Await(t, "status to flag it", func() bool { return strings.Contains(s.Run("status").Stdout(), "shards: the members disagree") })
	if starts := s.Journal("start"); len(starts) != 1 {
		t.Errorf("beside the old count, the starts are %+v", starts)
	}
	old.Signal(syscall.SIGTERM).WantExit(0)
	s.AwaitEntry("start", 3)
}
