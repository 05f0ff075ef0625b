//go:build !linux

package clock

import "time"

func timeSuspended() (total time.Duration, known bool) { return 0, false }
