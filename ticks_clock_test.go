package simba_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba"
)

func TestFailoverBetweenTheHalvesOfARepeatedHour(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		firstHalfPastTwo := time.Date(2000, time.October, 29, 0, 30, 0, 0, time.UTC).Sub(calEpoch)
		schedule := calCron(t, "CRON_TZ=Europe/Berlin 30  02 ? * SUN")
		calUntil(firstHalfPastTwo - time.Minute)
		n, _ := j.deploy(schedule)
		calUntil(firstHalfPastTwo + time.Minute)
		calMust(t, n.Close())
		calUntil(firstHalfPastTwo + 59*time.Minute)
		j.deploy(schedule)
		calUntil(firstHalfPastTwo + 62*time.Minute)
		j.wantTicks(firstHalfPastTwo.String())
		wantEqual(t, "schedule", j.record().Schedule, "TZ=Europe/Berlin 30 02 * * sun")
	})
}

func TestAClockThatStepsAheadUsesUpNoTicks(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		// Virtual time cannot step, so the record and the store are an hour behind it.
		calUntil(time.Hour + time.Second)
		j.plant(`{"version":1,"settled":"2000-01-01T00:00:00Z"}`)
		var lead atomic.Int64
		lead.Store(int64(time.Hour))
		j.store = calAhead(j.store, func() time.Duration { return time.Duration(lead.Load()) })
		n, _ := j.deploy(calMinutely)
		calUntil(62 * time.Minute)
		j.wantTicks("1m0s 2m0s")
		wantMessage(t, calOnlyEvent(t, n, simba.EventScheduleWarning).Err, "1h0m0s ahead")

		lead.Store(0) // the store's clock steps too
		calUntil(64 * time.Minute)
		j.wantTicks("1m0s 2m0s 1h3m0s 1h4m0s")
		calWantMissed(t, n, 60, 3*time.Minute, 62*time.Minute)
	})
}

func TestAClockThatStepsBackRepeatsNothingAndSaysSo(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.plant(`{"version":1,"settled":"2000-01-01T01:00:00Z"}`)
		n, _ := j.deploy(calMinutely)
		calUntil(61 * time.Minute)
		j.wantTicks("1h1m0s")
		wantMessage(t, calOnlyEvent(t, n, simba.EventScheduleWarning).Err, "1h0m0s behind")
	})
}
