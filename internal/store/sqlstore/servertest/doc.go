// Package servertest holds the tests that every SQL server must pass. They are in
// one package so that each server is started once.
package servertest
