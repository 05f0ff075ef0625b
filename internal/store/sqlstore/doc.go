// Package sqlstore is the backend contract on SQL, for every dialect. A backend
// adds a [Driver], which runs statements, and a [Dialect], which has the SQL of the writes.
//
// Every statement commits by itself. No lock is held across a round trip, so a
// frozen client stops nobody, and no step depends on the isolation level or on
// keeping one connection. Three rules make that safe:
//
//  1. A keep-alive locks its session's row, and only then reads the clock.
//  2. A lease is taken from a session only once that session's row is gone. The
//     delete judges expiry under the same lock, so either it or the keep-alive
//     wins, and ids are never reused.
//  3. A takeover names the session and the token that it read, so it cannot hit
//     a later holder.
//
// Writes to leases skip locked rows instead of waiting for them.
//
// The one lock that outlasts a round trip is that of a user's fenced transaction. Whoever
// finds it in the way of a takeover has the server end it: see [Dialect.EndFences].
//
// An acquire or a release first tries a short cut: one statement that serves if
// nobody else is involved. What that leaves goes the long way, which reads the rows
// and then writes those that are still as they were read.
//
// Tickets are rows of simba_ticket. They only decide who asks for a lease next, so the rules
// above keep exclusive holders apart as before. Those for shares are in shares.go.
//
// A failover or a restore may lose writes. So each keep-alive reads the recovery
// marker and the server's [Identity]. What it read is the session's pass, and every
// statement that grants tests that the pass still matches the store.
package sqlstore
