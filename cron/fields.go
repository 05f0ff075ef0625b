package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

var fieldNames = []string{"second", "minute", "hour", "day of month", "month", "day of week"}

var descriptors = map[string]string{
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
	"@monthly":  "0 0 1 * *",
	"@weekly":   "0 0 * * 0",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@hourly":   "0 * * * *",
}

// The parser would take "," for a field that never matches, and "*-5" for "*".
var listItem = regexp.MustCompile(`^(\*|(\d+|[a-z]{3})(-(\d+|[a-z]{3}))?)(/\d+)?$`)

// searchYears covers the longest wait: for 29 February on a given day of the week.
const searchYears = 40

// wallTimes is the readings of a wall clock that an expression matches. They are
// written as times in UTC, where no reading is skipped or repeated.
type wallTimes struct {
	spec *gocron.SpecSchedule
	text string
}

// from is the first match at or after a whole second, or zero if there is none.
func (w wallTimes) from(reading time.Time) time.Time { return w.spec.Next(reading.Add(-time.Second)) }

func (w wallTimes) everyHour() bool {
	const hours = 1<<24 - 1
	return w.spec.Hour&hours == hours
}

// parseWallTimes takes lower-case text with single spaces.
func parseWallTimes(text string) (wallTimes, error) {
	if strings.HasPrefix(text, "@") {
		if text = descriptors[text]; text == "" {
			return wallTimes{}, errors.New("unknown descriptor; use @yearly, @monthly, @weekly, @daily, @hourly or @every DURATION")
		}
	}
	fields := strings.Fields(strings.ReplaceAll(text, "?", "*"))
	if len(fields) == len(fieldNames)-1 {
		fields = slices.Insert(fields, 0, "0")
	}
	if len(fields) != len(fieldNames) {
		return wallTimes{}, fmt.Errorf("found %d fields; give 5 (%s), or 6 with seconds first", len(fields), strings.Join(fieldNames[1:], ", "))
	}
	for i, field := range fields {
		if err := checkField(i, field); err != nil {
			return wallTimes{}, fmt.Errorf("%s %q: %w", fieldNames[i], field, err)
		}
	}
	spec, err := parseFields(fields)
	return wallTimes{spec, strings.TrimPrefix(strings.Join(fields, " "), "0 ")}, err
}

// checkField parses one field alone, since the parser's errors do not name it.
func checkField(position int, field string) error {
	for item := range strings.SplitSeq(field, ",") {
		if !listItem.MatchString(item) {
			return errors.New("want a list of *, values and ranges, each with an optional /step")
		}
	}
	alone := slices.Repeat([]string{"*"}, len(fieldNames))
	alone[position] = field
	_, err := parseFields(alone)
	return err
}

func parseFields(fields []string) (*gocron.SpecSchedule, error) {
	parser, err := gocron.TryNewParser(gocron.Second | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow |
		gocron.DowOrDom | gocron.StepWildcard | gocron.StrictDays)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse("TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	return parsed.(*gocron.SpecSchedule), nil
}
