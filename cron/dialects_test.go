package cron

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAnAmbiguousExpressionIsRefusedWithEachMeaning(t *testing.T) {
	example := regexp.MustCompile(`"(\d[^"]* [^"]+)"`)
	for spec, want := range map[string][]string{
		"0 0 8 1-7 * SAT":         {"0 8 * * SAT#1", "0 8 1-7 * SAT"},
		"0 0 0 13 * 5":            {"0 0 13 * +FRI", "0 0 13 * FRI"},
		"30 0 8 L * MON,TUE":      {"30 0 8 L * +MON,TUE", "30 0 8 L * |MON,TUE"},
		"0 0 8 1 * MON 2199":      {"0 0 8 1 * +MON 2199", "0 0 8 1 * |MON 2199"},
		"0 0 9 ? * 2-3":           {"0 9 * * MON,TUE", "0 9 * * TUE,WED"},
		"0 15 10 ? * 6L":          {"15 10 * * FRIL", "15 10 * * SATL"},
		"5 15 10 ? * 6#3":         {"5 15 10 * * FRI#3", "5 15 10 * * SAT#3"},
		"0 0 12 ? * 1 *":          {"0 12 * * SUN", "0 12 * * MON"},
		"0 0 12 ? * 0 *":          {"0 12 * * SUN"},
		"0 0 9 * * */2":           {"0 9 * * SUN,MON,WED,FRI", "0 9 * * SUN,TUE,THU,SAT"},
		"0 0 9 ? * MON/3":         {"0 9 * * MON,THU", "0 9 * * SUN,MON,THU"},
		"0 12 * * ? *":            {"0 12 * * *"},
		"0/15 * ? * 2-3 *":        {"0/15 * * * MON,TUE"},
		"cron(0 8 1 * ? 2198)":    {"0 0 8 1 * * 2198"},
		"TZ=UTC 0 18 ? * FRI#1 *": {"0 18 * * FRI#1"},
	} {
		_, err := Parse(spec)
		if err == nil {
			t.Errorf("%q was accepted", spec)
			continue
		}
		var got []string
		for _, match := range example.FindAllStringSubmatch(strings.TrimPrefix(err.Error(), `cron "`+spec+`"`), -1) {
			got = append(got, match[1])
			mustParse(t, match[1])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v; want the examples %q", err, want)
		}
	}
}

func TestTheWaysToCombineDaysInOneYear(t *testing.T) {
	for spec, want := range map[string]int{"0 8 * * SAT#1": 12, "0 0 8 1-7 * +SAT": 12, "0 8 1-7 * SAT": 124, "0 0 8 1-7 * |SAT": 124} {
		schedule, runs := mustParse(t, spec), 0
		for tick := schedule.Next(instant(t, "2027-01-01T00:00:00Z")); tick.Year() == 2027; tick = schedule.Next(tick) {
			runs++
		}
		if runs != want {
			t.Errorf("%q runs %d times in 2027, want %d", spec, runs, want)
		}
	}
}

// A caller whose text differs from the run record's is warned of another schedule.
func TestRunRecordsKeepTheTextOfTheFirstRelease(t *testing.T) {
	for spec, want := range map[string]string{
		"30 2 * * *":       "30 2 * * *",
		"0 30 02 ? * MON":  "30 02 * * mon",
		"15 */5 * * JAN ?": "15 */5 * * jan *",
		"? ? * ? 1-5":      "* * * * 1-5",
		"0 0 0 */2 * 7":    "0 0 */2 * 7",
		"@weekly":          "0 0 * * 0",
		"0 8 1-7 * SAT":    "0 8 1-7 * sat",
		"30 0 8 1 * |MON":  "30 0 8 1 * mon",
		"0 0 12 * * ? *":   "0 12 * * *",
		"0 8 1-7 * +SAT":   "0 8 1-7 * +sat",
	} {
		if wall, err := parseWallTimes(strings.ToLower(spec)); err != nil || wall.text != want {
			t.Errorf("%q is recorded as %q, %v; want %q", spec, wall.text, err, want)
		}
	}
}
