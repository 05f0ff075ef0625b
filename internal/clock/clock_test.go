package clock

import (
	"runtime"
	"testing"
	"time"
)

func TestSuspensionCountsAndAWallStepDoesNot(t *testing.T) {
	asleep := 5 * time.Hour
	c := newClock(func() (time.Duration, bool) { return asleep, true })
	expect := func(monotonic, wall, want time.Duration) {
		t.Helper()
		if got := c.corrected(monotonic, wall); got != want {
			t.Fatalf("at monotonic %v and wall %v: got %v, want %v", monotonic, wall, got, want)
		}
	}
	expect(time.Second, time.Second, time.Second)
	expect(2*time.Second, time.Hour, 2*time.Second)
	expect(3*time.Second, 3*time.Second, 3*time.Second)
	asleep += time.Minute
	expect(4*time.Second, 64*time.Second, 64*time.Second)
	expect(5*time.Second, -time.Hour, 65*time.Second)
}

func TestWithoutTheSystemsCountAnyStepForwardIsSleep(t *testing.T) {
	c := newClock(func() (time.Duration, bool) { return 0, false })
	for _, step := range []struct{ monotonic, wall, want time.Duration }{
		{time.Second, time.Second + tolerance, time.Second},
		{2 * time.Second, -time.Hour, 2 * time.Second},
		{3 * time.Second, -time.Hour + 61*time.Second, 63 * time.Second},
		{4 * time.Second, -2 * time.Hour, 64 * time.Second},
	} {
		if got := c.corrected(step.monotonic, step.wall); got != step.want {
			t.Fatalf("%+v: got %v", step, got)
		}
	}
}

func TestLinuxCountsItsSuspensions(t *testing.T) {
	if _, known := timeSuspended(); known != (runtime.GOOS == "linux") {
		t.Fatalf("known is %v on %s", known, runtime.GOOS)
	}
}
