package statuspage

import (
	"cmp"
	"slices"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// The chart's extent. A run that has no duration still gets a mark of leastBar.
const chartWidth, chartHeight, leastBar, fewestSlots = 1000, 120, 6, 25

// jobPage is one job, election or group by itself.
type jobPage struct {
	Name    string
	Known   bool
	Failure string
	History status.History
}

type bar struct {
	X, Y, Width, Height float64
	Run                 status.Run
}

func durationOf(r status.Run) int64 { return *cmp.Or(r.DurationMillis, new(int64)) }

// Longest is the duration that the chart's top stands for.
func (p jobPage) Longest() time.Duration {
	var longest int64
	for _, r := range p.History {
		longest = max(longest, durationOf(r))
	}
	return time.Duration(longest) * time.Millisecond
}

// Bars has one for each run, the oldest on the left.
func (p jobPage) Bars() (bars []bar) {
	slot, longest := chartWidth/float64(max(len(p.History), fewestSlots)), max(p.Longest().Milliseconds(), 1)
	for i, r := range slices.Backward(p.History) {
		height := max(float64(durationOf(r)*chartHeight/longest), leastBar)
		bars = append(bars, bar{X: chartWidth - slot*float64(i+1), Y: chartHeight - height, Width: slot * 0.8, Height: height, Run: r})
	}
	return bars
}
