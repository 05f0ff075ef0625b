package cron

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

// The positions of the fields.
const (
	second = iota
	minute
	hour
	dayOfMonth
	month
	dayOfWeek
	year
)

var fieldNames = []string{"second", "minute", "hour", "day of month", "month", "day of week", "year"}

// fields are an expression's, in lower case and with ? as *. Those that it lacks are
// filled in.
type fields [year + 1]string

var always = fields{"*", "*", "*", "*", "*", "*", "*"}

// with is a copy that has another text in one field.
func (f fields) with(position int, text string) fields {
	f[position] = text
	return f
}

// String is the shortest form. Run records keep it, so it must not change between releases.
func (f fields) String() string {
	if f[year] != "*" {
		return strings.Join(f[:], " ")
	}
	return strings.TrimPrefix(strings.Join(f[:year], " "), "0 ")
}

var descriptors = map[string]string{
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
	"@monthly":  "0 0 1 * *",
	"@weekly":   "0 0 * * 0",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@hourly":   "0 * * * *",
}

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
	words := strings.Fields(text)
	if err := refuseAWS(words); err != nil {
		return wallTimes{}, err
	}
	e, err := readExpression(words)
	if err != nil {
		return wallTimes{}, err
	}
	if err := cmp.Or(e.checkWeekdays(), e.checkDays()); err != nil {
		return wallTimes{}, err
	}
	spec, err := e.parse(e.days)
	return wallTimes{spec, e.String()}, err
}

// dayRule says what it means that both the day of month and the day of week are given.
// It is the mark that stands before the day of week.
type dayRule string

const (
	asInCron  dayRule = ""
	bothDays  dayRule = "+"
	eitherDay dayRule = "|"
)

// expression is valid fields, and what their form tells of the tool that they were written for.
type expression struct {
	fields
	days dayRule
	// hasSeconds rules out cron, and couldBeQuartz is set if Quartz's ? or year is there too.
	hasSeconds, hasYear, couldBeQuartz bool
}

func (e expression) String() string {
	if e.days == eitherDay && e.restrictsBothDays() { // which is what cron does unasked
		return e.fields.String()
	}
	return e.with(dayOfWeek, string(e.days)+e.fields[dayOfWeek]).String()
}

var (
	// Quartz takes names in full, and a step with nothing before it.
	longName = regexp.MustCompile(`\b(jan)uary|(feb)ruary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?|(oct)ober|(nov)ember|(dec)ember|` +
		`(sun|mon|fri)day|(tue)s(?:day)?|(wed)nesday|(thu)r(?:s(?:day)?)?|(sat)urday`)
	bareStep = regexp.MustCompile(`(^|,)/`)
)

func readExpression(words []string) (expression, error) {
	e := expression{fields: always.with(second, "0"), hasSeconds: len(words) > 5, hasYear: len(words) > 6}
	switch len(words) {
	case 5:
		copy(e.fields[minute:], words)
	case 6, 7:
		copy(e.fields[:], words)
	default:
		return e, fmt.Errorf("found %d fields; give 5 (%s), 6 with seconds first, or 7 with the year last",
			len(words), strings.Join(fieldNames[minute:year], ", "))
	}
	e.couldBeQuartz = e.hasYear || e.hasSeconds && e.fields[dayOfMonth] == "?"
	if e.couldBeQuartz && e.fields[dayOfWeek] == "l" {
		e.fields[dayOfWeek] = "sat" // the last day of Quartz's week
	}
	if mark := dayRule(e.fields[dayOfWeek][:1]); mark == bothDays || mark == eitherDay {
		e.days, e.fields[dayOfWeek] = mark, e.fields[dayOfWeek][1:]
	}
	for position, field := range e.fields {
		if err := e.set(position, field); err != nil {
			return e, fmt.Errorf("%s %q: %w", fieldNames[position], field, err)
		}
	}
	return e, nil
}

const (
	plainItem = `(\*|(\d+|[a-z]{3})(-(\d+|[a-z]{3}))?)(/\d+)?`
	plainList = "want a list of *, values and ranges, each with an optional /step"
)

// The parser would take "," for a field that never matches, and "*-5" for "*".
var (
	listItem       = regexp.MustCompile(`^` + plainItem + `$`)
	dayOfMonthItem = regexp.MustCompile(`^(` + plainItem + `|l|lw|l-\d+|\d+w)$`)
	dayOfWeekItem  = regexp.MustCompile(`^(` + plainItem + `|(\d|[a-z]{3})(l|#l|#\d))$`)
	yearItem       = regexp.MustCompile(`^(\*|` + aYear + `(-` + aYear + `)?)(/\d+)?$`)
	randomItem     = regexp.MustCompile(`~|^h($|[(/])`)
)

// set checks a field by parsing it alone, since the parser's errors do not name it.
func (f *fields) set(position int, text string) error {
	text = bareStep.ReplaceAllString(strings.ReplaceAll(text, "?", "*"), "$1*/")
	f[position] = longName.ReplaceAllStringFunc(text, func(name string) string { return name[:3] })
	for item := range strings.SplitSeq(f[position], ",") {
		switch {
		case randomItem.MatchString(item):
			return errors.New("every node must find the same ticks, so none can be left to chance; give a number")
		case position == dayOfMonth && !dayOfMonthItem.MatchString(item):
			return errors.New(plainList + ", or the like of L, L-3, LW and 15W")
		case position == dayOfWeek && !dayOfWeekItem.MatchString(item):
			return errors.New(plainList + ", or the like of FRIL and MON#1")
		case position == year && !yearItem.MatchString(item):
			return errors.New(plainList + ", from " + firstYear + " to " + lastYear)
		case !slices.Contains([]int{dayOfMonth, dayOfWeek, year}, position) && !listItem.MatchString(item):
			return errors.New(plainList)
		}
	}
	_, err := always.with(position, f[position]).parse(asInCron)
	return err
}

// Quartz's years.
const (
	firstYear, lastYear = "1970", "2199"
	aYear               = `(19[7-9]\d|2[01]\d\d)`
	searchYears         = 230
)

var (
	lastWeekday = regexp.MustCompile(`(\d|[a-z]{3})l\b`)
	// openStep is a step whose range has no end, as in */2 and 1/2.
	openStep = regexp.MustCompile(`(^|,)(\w+)/`)
)

func (f fields) parse(days dayRule) (*gocron.SpecSchedule, error) {
	options := gocron.Second | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow | gocron.Year |
		gocron.Extended | gocron.LenientSteps | gocron.StrictDays
	switch days {
	case asInCron:
		options |= gocron.DowOrDom | gocron.StepWildcard
	case eitherDay:
		options |= gocron.DowOrDom
	}
	parser, err := gocron.TryNewParser(options)
	if err != nil {
		return nil, err
	}
	// The parser spells the last Friday fri#l, and needs both ends of a range of years.
	f[dayOfWeek] = lastWeekday.ReplaceAllString(f[dayOfWeek], "$1#l")
	if f[year] != "*" {
		f[year] = openStep.ReplaceAllString(strings.ReplaceAll(f[year], "*", firstYear+"-"+lastYear), "$1$2-"+lastYear+"/")
	}
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse("TZ=UTC " + strings.Join(f[:], " "))
	if err != nil {
		return nil, err
	}
	return parsed.(*gocron.SpecSchedule), nil
}
