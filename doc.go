// Package simba makes work happen on just one replica of a service, through a
// store that the service already has. It offers leader election ([Election]), fair
// locks and semaphores ([Lock]), leader-only schedules ([Schedule], [Jobs]) and
// partitioned work ([Group]). Any client can operate those: see [Job] and [Client.Drain].
//
// A [Client] keeps one session in the store, and one keep-alive renews all that
// it holds. Each tenure of a name is a [Term], with a fencing token that is
// higher than any before it. At any instant an exclusive term is the only valid one of
// its name, as long as clocks drift less than configured. That also holds through a
// restart or a failover in which the store loses writes.
//
// A process that is paused can still act after its term has ended. Only a
// resource that checks the token can stop it, so pass [Term.Token] along with
// every write that matters.
//
// The stores are in the packages under backend. Import one to use its
// constructor with [New], or its URLs with [Open].
package simba
