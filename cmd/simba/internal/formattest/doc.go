// Package formattest checks that stores which earlier versions wrote still open
// whole. It has only tests; docs/storage.md says how their data is kept.
package formattest
