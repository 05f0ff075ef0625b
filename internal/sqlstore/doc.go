// Package sqlstore is the backend contract on SQL, for every dialect. A backend
// adds a [Driver], which runs statements, and a [Dialect], which words the writes.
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
// Writes to leases pass over locked rows instead of waiting for them.
package sqlstore
