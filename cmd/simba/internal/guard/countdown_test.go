package guard

import (
	"testing"
	"time"
)

func TestKillIsNeverDueAfterTheDeadline(t *testing.T) {
	const deadline = 10 * time.Second
	for _, lossGrace := range []time.Duration{0, time.Millisecond, 2 * time.Second, time.Hour} {
		for _, lostAt := range []instant{0, 9 * time.Second, time.Minute} {
			c := newCountdown(limitsFor(deadline, lossGrace))
			if c.TermAt > deadline-lossGrace || c.TermAt > c.KillAt {
				t.Errorf("loss grace %v: the limits are %+v", lossGrace, c.limits)
			}
			c.stop(time.Second, never)
			c.lose(lostAt)
			c.extend(limitsFor(time.Hour, lossGrace))
			if !c.mustKill(min(deadline-killLead, lostAt+lossGrace)) {
				t.Errorf("loss grace %v, lost at %v: KILL is due only at %v", lossGrace, lostAt, c.KillAt)
			}
		}
	}
}

func TestSecondStopDoesNotExtendTheGrace(t *testing.T) {
	c := newCountdown(limitsFor(time.Hour, time.Second))
	c.stop(0, 10*time.Second)
	c.stop(5*time.Second, 10*time.Second)
	if c.mustKill(10*time.Second-1) || !c.mustKill(10*time.Second) {
		t.Errorf("KILL is due at %v, want 10s", c.stopBy)
	}
}

func TestSleepEndsWhenASignalIsDue(t *testing.T) {
	c := newCountdown(limits{TermAt: time.Second, KillAt: 2 * time.Second})
	if got := c.sleep(0); got != maxSleep {
		t.Errorf("sleeps %v, want %v", got, maxSleep)
	}
	if got := c.sleep(c.TermAt - 7); got != 7 {
		t.Errorf("sleeps %v before TERM, want 7ns", got)
	}
	c.lose(c.TermAt)
	if got := c.sleep(c.KillAt - 9); got != 9 {
		t.Errorf("sleeps %v before KILL, want 9ns", got)
	}
}
