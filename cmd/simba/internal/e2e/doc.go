// Package e2e tests the simba command as users run it: built, as real processes,
// with real signals. It runs on Unix.
//
// A [Site] is one test's store and directory, and starts [Process]es. Their
// command is usually [Site.Probe], which writes a journal and proves, with a
// file lock that its child shares, that no two runs of a name overlap.
//
// Order and exclusion are asserted on every try. A bound on time is asserted on
// the best of a few, with [WithinAtBest], so that load cannot break it.
// GOFLAGS=-race builds the command itself with the race detector.
package e2e
