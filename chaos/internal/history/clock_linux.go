package history

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now reads the host's monotonic clock, which all its processes share.
func Now() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Fails only for an unknown clock.
	return time.Duration(now.Nano())
}
