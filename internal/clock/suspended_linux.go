package clock

import (
	"syscall"
	"time"
	"unsafe"
)

const (
	clockMonotonic = 1
	clockBoottime  = 7
)

// timeSuspended reads the boot clock first, so that a pause between the two
// readings is not taken for sleep. The larger of two tries undoes such a pause.
func timeSuspended() (total time.Duration, known bool) {
	for range 2 {
		boot, bootKnown := read(clockBoottime)
		monotonic, monotonicKnown := read(clockMonotonic)
		total, known = max(total, boot-monotonic), bootKnown && monotonicKnown
	}
	return total, known
}

func read(id uintptr) (time.Duration, bool) {
	var now syscall.Timespec
	_, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, id, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano()), errno == 0
}
