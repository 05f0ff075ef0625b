//go:build unix

package e2e_test

import (
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestNextShowsTicksWithoutAStore(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	for line, want := range map[string]string{
		"simba next '0 0 9 ? * MON#1 2198' -n 2":                    "2198-01-01T09:00:00Z 2198-02-05T09:00:00Z",
		"simba next '0 0 0 L 1,7 ? 2198' --zone Europe/Berlin":      "2198-01-31T00:00:00+01:00 2198-07-31T00:00:00+02:00",
		"simba next 'CRON_TZ=Asia/Tokyo 0 0 0 1 1 ? 2198' --zone Z": "2198-01-01T00:00:00+09:00",
		"simba next '0 0 0 1 1 ? 2198' --zone GMT+8":                "2198-01-01T00:00:00+08:00",
		"TZ=CST-8 simba next '0 0 0 1 1 ? 2198' --zone Local":       "2198-01-01T00:00:00+08:00",
	} {
		s.Shell(line).WantExit(0).WantOutput(strings.ReplaceAll(want, " ", "\n")+"\n", "")
	}
	began := time.Now()
	ticks := strings.Fields(s.Run("next", "@every 1d").WantExit(0).Stdout())
	if first, err := time.Parse(time.RFC3339, ticks[0]); len(ticks) != 5 || err != nil || !first.After(began) || time.Until(first) > 24*time.Hour {
		t.Errorf("the ticks are %q, %v", ticks, err)
	}
	for line, want := range map[string]string{
		"simba next":                             "one SPEC",
		"simba next 0 0 1 1 1":                   "in quotes",
		"simba next @daily -n 0":                 "from 1",
		"simba next '0 0 8 1-7 * SAT'":           "SAT#1",
		"simba next '0 12 * * ? *'":              `"0 12 * * *"`,
		"TZ=Mars simba next @daily --zone Local": `TZ is "Mars"`,
	} {
		s.Shell(line).WantExit(64).WantMessage(want)
	}
}
