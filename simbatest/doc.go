// Package simbatest tests code that uses Simba, with no server and no waiting.
//
//   - [NewTerm] makes a term for a unit test of some work, and [NewTermOn] one on a real store.
//     [NewSharedTerm] and [NewSharedTermOn] make shared ones.
//   - [Run] tells a story of faults to a [Cluster] of real clients, in virtual time.
//   - [Simulate] draws such stories from seeds, and checks an invariant throughout.
//   - [CheckFencing] checks that a resource refuses stale tokens.
//
// # Virtual time
//
// Run and Simulate make a [testing/synctest] bubble, where time passes only while
// every goroutine is blocked on a channel, timer or wait group of that bubble.
// Code under test must therefore use fakes in place of the network, must not
// spin, and must not hold a mutex that others want while it sleeps or calls Simba.
//
// # Crashes and pauses
//
// Go cannot kill or freeze a goroutine. A crash or a pause is exact as the store
// and the other nodes see it, but reaches the node's own goroutines only where
// they call the store or [Gate]. Call Gate in the fakes that the work acts on.
package simbatest
