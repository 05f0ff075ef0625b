package simbatest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// step is the start or the end of a fault.
type step struct {
	at   time.Duration
	text string
	do   func(*Cluster)
}

type nodeFault struct {
	begins, ends string
	begin, end   func(*Node)
}

func nodeFaults(latency time.Duration) []nodeFault {
	pause := nodeFault{"is paused", "resumes", (*Node).Pause, (*Node).Resume}
	return []nodeFault{
		pause, pause, // twice as often, since no other fault makes a holder act late
		{"is cut off", "is healed", (*Node).Cut, (*Node).Heal},
		{"loses replies", "is healed", (*Node).LoseReplies, (*Node).Heal},
		{"is slowed by " + latency.String(), "is healed", func(n *Node) { n.Slow(latency) }, (*Node).Heal},
		{"crashes", "restarts", (*Node).Crash, (*Node).Restart},
		// Waiting for the drain would shift the later steps.
		{"is told to stop", "restarts", func(n *Node) { n.current.beginStop() }, (*Node).Restart},
	}
}

func nodeName(index int) string { return fmt.Sprintf("node-%d", index+1) }

// plan draws the faults of one run from nothing but its arguments. Each node, and
// the store, has one at a time, and all are over when the duration is.
func plan(seed uint64, nodes int, lease, duration time.Duration) (steps []step) {
	random := rand.New(rand.NewPCG(seed, 0))
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(1+random.Int64N(1+limit.Milliseconds())) * time.Millisecond
	}
	alternate := func(longestCalm time.Duration, draw func() (begin, end step)) {
		for at := upTo(longestCalm); at < duration; at += upTo(longestCalm) {
			begin, end := draw()
			begin.at, end.at = at, min(at+upTo(3*lease), duration)
			steps, at = append(steps, begin, end), end.at
		}
	}
	for i := range nodes {
		on := func(text string, do func(*Node)) step {
			return step{text: nodeName(i) + " " + text, do: func(c *Cluster) { do(c.nodes[i]) }}
		}
		alternate(6*lease, func() (begin, end step) {
			choices := nodeFaults(upTo(lease / 2))
			fault := choices[random.IntN(len(choices))]
			return on(fault.begins, fault.begin), on(fault.ends, fault.end)
		})
	}
	alternate(20*lease, func() (begin, end step) {
		return step{text: "the store goes down", do: (*Cluster).StoreDown}, step{text: "the store comes up", do: (*Cluster).StoreUp}
	})
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return steps
}
