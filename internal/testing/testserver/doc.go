// Package testserver runs throwaway servers on loopback, for tests and for
// programs that inject faults or measure.
//
// A [Spec] says how to run a server, and [Start] runs it in a directory and on
// ports of its own. Tests use [StartForTest], or a [Shared] server where they do
// it no harm. A test whose server is not installed is skipped, or fails if
// SIMBA_REQUIRE_SERVERS is 1; scripts/install-servers installs them all.
//
// A server does not outlive the program that started it, however that ends.
// Servers run on Unix only, and only on Linux do faults reach the children that
// leave their parent's process group.
package testserver
