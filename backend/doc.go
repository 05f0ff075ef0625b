// Package backend is the contract between a Simba client and a store, and the
// registry that finds a store by its URL. Programs that only use a store need
// not import it.
//
// A backend stores and answers; it keeps no policy. When to renew, retry, poll
// or give up is the client's decision. Package backendtest checks a backend
// against every rule here.
//
// # Rules for every call
//
//   - All methods are safe for concurrent use, and a keep-alive does not wait
//     for other calls of its session.
//   - An error means that the outcome is unknown. Every call may be repeated,
//     and may land after its caller gave up.
//   - Only the store decides expiry. Answers carry durations, so that the client
//     compares no two clocks.
//   - A name is 1 to 128 of A-Z a-z 0-9 . _ : - ~ %, and never "." or "..": the client
//     encodes any other. Names compare as bytes, so "Job" and "job" are two leases.
//     A request lists a name at most once, and may list none.
//   - No call holds a lock in the store across a round trip, unless the store
//     drops that lock by itself in less than one lease.
//   - A backend neither changes nor keeps the slices of a request. Those of a
//     result belong to the caller.
//   - Reads come from the server that takes the writes, never from a replica.
//   - An error that only a person can mend matches [ErrRefused].
//   - No error or log record holds a password.
//
// # A store that expires nothing
//
// Where the server has no expiry, the backend judges it, and ends a session with a
// conditional write before it grants anything that the session had. Until that write,
// a session whose time has run out may still show in a read, and one that a read has
// left out may show again, if a keep-alive was on its way. Its own calls count it as
// over. No grant and no accepted write of state depends on such a read. A
// [Breaker.Break] makes that write too, so that other processes need not judge again.
//
// # A store that forgets
//
// A restart, a failover or a restore can undo writes that were acknowledged. Tokens
// that follow the store's clock (see [Granted]) still rise then, and a [Recovery]
// still keeps terms apart. A backend begins one when it finds that its server has
// changed, and when a client reports a [Loss].
//
// # Growth
//
// Arguments and results are structs, which gain fields whose zero value keeps
// the old meaning; write them with field names. New abilities are optional
// interfaces: [Validator], [Lister] and [Breaker] on a [Backend], and [Watcher],
// [StateStore], [Queuer] and [ControlStore] on a [Session]. Those of a session survive
// a decorator that wraps it: see [OpenResult.Offered].
package backend
