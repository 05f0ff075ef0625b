// Package redis keeps leases in Redis or Valkey: on one server, behind Sentinel
// or in a Cluster. It holds the scripts and the options, and imports no driver.
// Most programs make their backend with the adapter for the driver they use,
// package goredis or package rueidis below this one. For another driver,
// implement [Scripting] and call [New].
//
// Redis replicates asynchronously and by default does not persist each write.
// A failover or a restart can therefore forget a grant, after which two nodes
// may hold one name, and with the same token. [WithWaitReplicas] narrows that
// risk but does not remove it.
package redis
