//go:build !linux

package history

import "time"

var start = time.Now()

// Now is this process's own clock, since the harness starts no workers here.
func Now() time.Duration { return time.Since(start) }
