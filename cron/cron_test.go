package cron

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/simba-go/simba"
)

func mustParse(t *testing.T, spec string, opts ...Option) simba.Schedule {
	t.Helper()
	schedule, err := Parse(spec, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

func mustLoad(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func wantTicks(t *testing.T, schedule simba.Schedule, after string, ticks ...string) {
	t.Helper()
	tick := instant(t, after)
	for _, want := range ticks {
		if tick = schedule.Next(tick); !tick.Equal(instant(t, want)) {
			t.Fatalf("got the tick %v, want %s", tick, want)
		}
	}
}

func TestAcceptedExpressions(t *testing.T) {
	const friday = "2026-01-02T10:00:00Z"
	for spec, want := range map[string]string{
		"30 2 * * *":            "2026-01-03T02:30:00Z",
		" 30\t2   *\t\t* * \n":  "2026-01-03T02:30:00Z",
		"15 30 2 * * *":         "2026-01-03T02:30:15Z",
		"0 0 * * MON":           "2026-01-05T00:00:00Z",
		"0 0 * * mon":           "2026-01-05T00:00:00Z",
		"0 0 * * 7":             "2026-01-04T00:00:00Z",
		"0 0 * * 0":             "2026-01-04T00:00:00Z",
		"0 0 ? * Wed-THU":       "2026-01-07T00:00:00Z",
		"0 0 9 JUL ?":           "2026-07-09T00:00:00Z",
		"0 0 3 * mon":           "2026-01-03T00:00:00Z 2026-01-05T00:00:00Z",
		"0 0 30 2 mon":          "2026-02-02T00:00:00Z",
		"0 0 */2 * mon":         "2026-01-05T00:00:00Z 2026-01-19T00:00:00Z",
		"0 0 29 2 */7":          "2032-02-29T00:00:00Z 2060-02-29T00:00:00Z 2088-02-29T00:00:00Z 2128-02-29T00:00:00Z",
		"0 23-1 * * *":          "2026-01-02T23:00:00Z 2026-01-03T00:00:00Z 2026-01-03T01:00:00Z 2026-01-03T23:00:00Z",
		"*/60 8-21 * * *":       "2026-01-02T11:00:00Z 2026-01-02T12:00:00Z",
		"*/90 * * * *":          "2026-01-02T11:00:00Z 2026-01-02T12:00:00Z",
		"0 */24 * * *":          "2026-01-03T00:00:00Z 2026-01-04T00:00:00Z",
		"0 9-12/4 * * *":        "2026-01-03T09:00:00Z 2026-01-04T09:00:00Z",
		"0 0 */100,1-7 * MON":   "2026-01-05T00:00:00Z 2026-02-02T00:00:00Z",
		"0 /20 * * * ?":         "2026-01-02T10:20:00Z",
		"0 0 1 June Tuesday":    "2026-06-01T00:00:00Z 2026-06-02T00:00:00Z",
		"0 0 0 L * ?":           "2026-01-31T00:00:00Z 2026-02-28T00:00:00Z",
		"0 0 15,L * *":          "2026-01-15T00:00:00Z 2026-01-31T00:00:00Z",
		"0 0 0 L-3 * *":         "2026-01-28T00:00:00Z 2026-02-25T00:00:00Z",
		"0 0 0 LW * ?":          "2026-01-30T00:00:00Z 2026-02-27T00:00:00Z",
		"0 0 9 1W 7,8 ?":        "2026-07-01T09:00:00Z 2026-08-03T09:00:00Z",
		"0 0 9 ? * MON#1":       "2026-01-05T09:00:00Z 2026-02-02T09:00:00Z",
		"0 0 9 * * 5#2":         "2026-01-09T09:00:00Z",
		"0 0 0 * * 5L":          "2026-01-30T00:00:00Z",
		"0 0 0 ? * THUL":        "2026-01-29T00:00:00Z",
		"0 0 0 ? * L":           "2026-01-03T00:00:00Z 2026-01-10T00:00:00Z",
		"0 0 9 * * 1-5":         "2026-01-05T09:00:00Z",
		"0 0 9 ? * 0":           "2026-01-04T09:00:00Z",
		"0 0 9 ? * 1-7":         "2026-01-03T09:00:00Z",
		"0 0 13 * +FRI":         "2026-02-13T00:00:00Z 2026-03-13T00:00:00Z",
		"30 0 0 3 * |MON":       "2026-01-03T00:00:30Z 2026-01-05T00:00:30Z",
		"0 0 12 * * ? *":        "2026-01-02T12:00:00Z 2026-01-03T12:00:00Z",
		"0 0/5 * 1/1 * ? *":     "2026-01-02T10:05:00Z",
		"0 0 12 ? * MON-FRI *":  "2026-01-02T12:00:00Z 2026-01-05T12:00:00Z",
		"0 0 0 1 1 ? 2027/3":    "2027-01-01T00:00:00Z 2030-01-01T00:00:00Z",
		"0 0 0 1 1 ? */2":       "2028-01-01T00:00:00Z",
		"0 0 0 1 1 ? 2027,2199": "2027-01-01T00:00:00Z 2199-01-01T00:00:00Z 0001-01-01T00:00:00Z",
		"@every 1d":             "2026-01-03T00:00:00Z",
		"TZ=+05:30 @daily":      "2026-01-02T18:30:00Z",
		"TZ=CET-1CEST,M3.5.0,M10.5.0/3 30 2 29 3 *": "2026-03-29T01:00:00Z 2027-03-29T00:30:00Z",
		"@hourly":                        "2026-01-02T11:00:00Z",
		"@DAILY":                         "2026-01-03T00:00:00Z",
		"@midnight":                      "2026-01-03T00:00:00Z",
		"@weekly":                        "2026-01-04T00:00:00Z",
		"@monthly":                       "2026-02-01T00:00:00Z",
		"@yearly":                        "2027-01-01T00:00:00Z",
		"@annually":                      "2027-01-01T00:00:00Z",
		"@every\t90m":                    "2026-01-02T10:30:00Z 2026-01-02T12:00:00Z",
		"@every 250ms":                   "2026-01-02T10:00:00.25Z",
		"TZ=Asia/Tokyo\t@daily":          "2026-01-02T15:00:00Z",
		`CRON_TZ="Asia/Tokyo" 0 9 * * *`: "2026-01-03T00:00:00Z",
	} {
		t.Run(spec, func(t *testing.T) { wantTicks(t, mustParse(t, spec, nil), friday, strings.Fields(want)...) })
	}
	tokyo := WithLocation(mustLoad(t, "Asia/Tokyo"))
	wantTicks(t, mustParse(t, "@daily", tokyo), friday, "2026-01-02T15:00:00Z")
	wantTicks(t, mustParse(t, "TZ=UTC @daily", tokyo), friday, "2026-01-03T00:00:00Z")
	wantTicks(t, mustParse(t, "@daily"), "2026-01-02T10:00:00+09:00", "2026-01-03T00:00:00Z")
}

var refused = map[string]string{
	"":                          "found 0 fields",
	"TZ=":                       "zone",
	"TZ= 0 0 * * *":             "zone",
	"TZ=UTC":                    "found 0 fields",
	"TZ=Mars/Olympus 0 0 * * *": `zone "Mars/Olympus"`,
	"*/0 * * * *":               `minute "*/0"`,
	"0 0 30 2 *":                `day of month "30"`,
	"0 0 31 4,6 */2":            `day of month "31"`,
	"60 * * * * *":              `second "60"`,
	"0 24 * * *":                `hour "24"`,
	"0 0 0 * *":                 `day of month "0"`,
	"0 0 L-31 * *":              `day of month "l-31"`,
	"0 0 1-5W * *":              "15W",
	"0 0 * * L":                 "FRIL",
	"0 0 * * MON#6":             `day of week "mon#6"`,
	"0 0 30W 2 *":               "no further tick",
	"0 L * * *":                 `hour "l"`,
	"0~30 * * * *":              "give a number",
	"H/15 * * * *":              "give a number",
	"0 0 0 * * ? 27":            `year "27"`,
	"0 0 0 * * ? 2001":          "no further tick",
	"0 0 * * +":                 `day of week ""`,
	"TZ=GMT+8 0 0 * * *":        "TZ=+08:00 for Java's meaning, or TZ=-08:00",
	"@every 90":                 "unit",
	"0 0 * 13 *":                `month "13"`,
	"0 0 * * 8":                 `day of week "8"`,
	"0 0 * * funday":            `day of week "funday"`,
	", * * * *":                 `minute ","`,
	"*-5 * * * *":               `minute "*-5"`,
	"* * * *":                   "found 4 fields",
	"* * * * * * * *":           "found 8 fields",
	"@reboot":                   "unknown descriptor",
	"@daily 5":                  "unknown descriptor",
	"@every":                    "@every",
	"@every 0s":                 "positive",
	"@every 1us":                "milliseconds",
	strings.Repeat("1,", 501):   "over the limit",
}

func TestRefusedExpressionsNameTheField(t *testing.T) {
	for spec, want := range refused {
		if _, err := Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %s", spec, err, want)
		}
	}
	for _, opt := range []Option{WithZone("Mars/Olympus"), WithLocation(nil)} {
		if _, err := Parse("@daily", opt); err == nil || !strings.Contains(err.Error(), "zone") {
			t.Errorf("a bad zone gave %v", err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for spec := range refused {
		f.Add(spec, uint32(0))
	}
	f.Add("TZ=Australia/Lord_Howe */7 15,45 1-3 ? OCT sun", uint32(1_790_000_000))
	f.Add("0 0 9 LW,L-2 * +FRIL,MON#2 2100/2", uint32(1))
	f.Add("@every 1h", uint32(1))
	f.Fuzz(func(t *testing.T, spec string, seconds uint32) {
		schedule, err := Parse(spec)
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		tick := schedule.Next(after)
		if tick.IsZero() && len(strings.Fields(spec)) >= len(fieldNames) {
			return // its years are over
		}
		if !tick.After(after) {
			t.Fatalf("the tick after %v is %v", after, tick)
		}
		if again := schedule.Next(tick.Add(-time.Millisecond)); !again.Equal(tick) {
			t.Fatalf("the tick %v is %v when asked for just before it", tick, again)
		}
	})
}
