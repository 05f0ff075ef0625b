// Package redis keeps leases in Redis or Valkey: on one server, behind Sentinel
// or in a Cluster. It holds the scripts and the options, and imports no driver.
// Most programs make their backend with the adapter for the driver they use,
// package goredis or package rueidis below this one. For another driver,
// implement [Scripting] and call [New].
//
// Redis replicates asynchronously and by default does not persist each write, so
// a failover or a restart can forget a grant. Tokens follow the server's clock,
// and still rise then. A store that may have forgotten grants nothing for one
// lease, which includes an empty server that has just started; see
// [WithRecoveryWait]. Behind Sentinel, a client of your own also needs
// [WithSentinels].
package redis
