// Package simba4 writes what Simba 4.x nodes write, for tests.
package simba4

import (
	"strconv"
	"testing"
)

// Store is a store that 4.x uses. Its methods end the test if they fail.
type Store interface {
	// Leave writes idle mutexes with their highest tokens, which ZooKeeper ignores.
	Leave(tokens map[string]int64)
	// Hold makes a node the owner of a mutex that Leave wrote, until stop.
	Hold(mutex, owner string) (stop func())
	// Join makes a node a group's member, until stop leaves the group idle.
	Join(group, member string) (stop func())
	// Dump describes everything in the store, 4.x's or not, in order.
	Dump() []string
}

// High is a token above the clock in microseconds until the year 2096. A new token
// comes from that clock, and so passes a small 4.x token even if nothing is carried.
const High int64 = 4_000_000_000_000_000

// Numbered is the mutexes job-1 to job-N, whose tokens are [High] plus their numbers.
func Numbered(n int) map[string]int64 {
	tokens := make(map[string]int64, n)
	for i := range n {
		tokens["job-"+strconv.Itoa(i+1)] = High + int64(i+1)
	}
	return tokens
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
