// Package servertest tests the connection strings of all stores on real servers.
package servertest
