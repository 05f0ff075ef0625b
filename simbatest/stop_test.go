package simbatest_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cron"
	"github.com/simba-go/simba/simbatest"
)

func TestAStopOnASlowNetworkLosesNoTick(t *testing.T) {
	hourly, err := cron.Parse("@hourly")
	wantIs(t, "the schedule", err, nil)
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		var runs atomic.Int64
		program := func(ctx context.Context, client *simba.Client) error {
			return client.Election("report").Schedule(ctx, hourly, func(context.Context, *simba.Term) error {
				runs.Add(1)
				return nil
			})
		}
		c.Advance(59 * time.Minute)
		leader := c.Start("a", program)
		c.Start("b", program)
		leader.Slow(800 * time.Millisecond)
		c.Advance(time.Minute + 2*time.Second)
		leader.Stop()
		c.Advance(time.Minute)
		want(t, "the runs", runs.Load(), 1)
	})
}
