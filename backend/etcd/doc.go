// Package etcd keeps Simba's sessions, leases and state in etcd, through its makers' client.
// A session is one etcd lease. Importing the package registers the URL schemes "etcd" and "etcds".
//
// The manual's page on etcd has the timing argument and the storage format.
package etcd
