// Package guard runs a command so that it never outlives a lease.
//
// Three processes take part. The holder is the process that renews the lease and
// calls [Start]. The guard is a second process of the same program, entered
// through this package's init. The command is the guard's child, and leads a process group
// of its own. On Linux, what is said of that group goes for every descendant of
// the command, whatever its group or session.
//
// What the command leaves running when it exits has a grace in which to finish,
// and is then stopped too: see [Command.Leave].
//
// The holder tells the guard, as absolute times on a clock that both read, when
// the group must get TERM and when KILL, and moves them on after each renewal.
// So a holder that dies or freezes needs to do nothing for the command to stop.
// The holder keeps the same countdown, and kills the group if the guard is the
// one that dies or freezes.
//
// On Unix the first Start, or [ReapChildren], makes this package the only
// waiter for the children of the process: [os/exec.Cmd.Wait] no longer works.
package guard
