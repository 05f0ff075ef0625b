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
//   - Only the store's clock decides expiry. Answers carry durations, so that
//     no two clocks are compared.
//   - Names compare as bytes: "Job" and "job" are two leases. A request lists a
//     name at most once, and may list none.
//   - No call holds a lock in the store across a round trip, unless the store
//     drops that lock by itself in less than one lease.
//   - A backend neither changes nor keeps the slices of a request. Those of a
//     result belong to the caller.
//   - No error or log record holds a password.
//
// # Growth
//
// Arguments and results are structs, which gain fields whose zero value keeps
// the old meaning; write them with field names. New abilities are optional
// interfaces: [Validator], [Lister] and [Breaker] on a [Backend], and [Watcher]
// and [StateStore] on a [Session].
package backend
