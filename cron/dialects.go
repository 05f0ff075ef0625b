package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file refuses what cron, Spring, Quartz and AWS would read differently. Each
// error gives expressions that say one thing only.

// refuseAWS recognises minute, hour, day, month, weekday and year by their ?, which
// stands where our six fields have the hour or the month.
func refuseAWS(words []string) error {
	if len(words) == len(fieldNames)-1 && strings.HasPrefix(words[0], "cron(") {
		words = strings.Fields(strings.TrimSuffix(strings.TrimPrefix(strings.Join(words, " "), "cron("), ")"))
	}
	if len(words) != len(fieldNames)-1 || words[hour] != "?" && words[month] != "?" {
		return nil
	}
	message := "? is no month"
	if words[hour] == "?" {
		message = "? is no hour"
	}
	if e, err := readExpression(slices.Insert(words, 0, "0")); err == nil {
		if days := quartzWeekdays(e.fields[dayOfWeek]); days != "" {
			message += fmt.Sprintf("; for what AWS means by these six fields, write %q", e.example(days, asInCron))
		}
	}
	return errors.New(message)
}

// example is the expression with another day of week, in a form that has one meaning.
func (e expression) example(weekdays string, days dayRule) string {
	return strings.ToUpper(e.with(dayOfWeek, string(days)+weekdays).String())
}

// checkWeekdays compares what each tool that takes the expression makes of its day of week.
func (e expression) checkWeekdays() error {
	if !e.hasSeconds {
		return nil
	}
	field := e.fields[dayOfWeek]
	readings := [][2]string{{"cron", weekdayNames(field)}}
	if !e.hasYear {
		readings = append(readings, [2]string{"Spring", springWeekdays(field)})
	}
	if e.couldBeQuartz {
		readings = append(readings, [2]string{"Quartz", quartzWeekdays(field)})
	}
	var meanings, advice []string
	for _, reading := range slices.Backward(readings) {
		if tool, days := reading[0], reading[1]; days != "" && !slices.Contains(meanings, days) {
			meanings, advice = append(meanings, days), append(advice, fmt.Sprintf("%q for %s's meaning", e.example(days, e.days), tool))
		}
	}
	switch {
	case len(meanings) > 1:
		return fmt.Errorf("day of week %q: tools count the days differently; name them, as in %s", field, strings.Join(advice, ", or "))
	case e.hasYear && quartzWeekdays(field) == "":
		return fmt.Errorf("day of week %q: Quartz counts from Sunday = 1; name the days, as in %s", field, advice[0])
	}
	return nil
}

// weekdayNames spells out a day of week as cron reads it, or gives "" if it is invalid.
func weekdayNames(field string) string {
	spec, err := always.with(dayOfWeek, field).parse(asInCron)
	if err != nil {
		return ""
	}
	const week = 1<<7 - 1
	if spec.Dow&week == week {
		return "*"
	}
	name := func(day int) string { return strings.ToLower(time.Weekday(day).String()[:3]) }
	var items []string
	for day := range 7 {
		if spec.Dow&(1<<day) != 0 {
			items = append(items, name(day))
		}
	}
	for _, c := range spec.DowConstraints {
		if c.N < 0 {
			items = append(items, name(c.Weekday)+"l")
		} else {
			items = append(items, name(c.Weekday)+"#"+strconv.Itoa(c.N))
		}
	}
	return strings.Join(items, ",")
}

var sundayStep = regexp.MustCompile(`(^|,)sun/\d+`)

// springWeekdays follows Spring, whose week runs from Monday to Sunday.
func springWeekdays(field string) string {
	return weekdayNames(sundayStep.ReplaceAllString(strings.ReplaceAll(field, "*/", "1-7/"), "${1}sun"))
}

var weekdayNumber = regexp.MustCompile(`[/#]?\d+`)

// quartzWeekdays follows Quartz, whose week runs from Sunday = 1 to Saturday = 7.
func quartzWeekdays(field string) string {
	field = weekdayNumber.ReplaceAllStringFunc(field, func(text string) string {
		switch n, err := strconv.Atoi(text); {
		case err != nil: // a step, or the count after #
			return text
		case n == 0:
			return "none"
		default:
			return strconv.Itoa(n - 1)
		}
	})
	return weekdayNames(openStep.ReplaceAllString(field, "$1$2-sat/"))
}

// restrictsBothDays says that cron takes a day that matches either field.
func (f fields) restrictsBothDays() bool {
	restricts := func(field string) bool {
		return field[0] != '*' && !slices.ContainsFunc(strings.Split(field, ","), func(item string) bool { return item == "*" || item == "*/1" })
	}
	return restricts(f[dayOfMonth]) && restricts(f[dayOfWeek])
}

var weeksOfTheMonth = []string{"1-7", "8-14", "15-21", "22-28", "29-31"}

// checkDays refuses two restricted days beside seconds: Spring wants both to match, and
// most other parsers either.
func (e expression) checkDays() error {
	weekdays := weekdayNames(e.fields[dayOfWeek])
	if !e.hasSeconds || e.days != asInCron || !e.restrictsBothDays() || e.fields[dayOfMonth] == "1-31" && weekdays == "*" {
		return nil
	}
	both, either := e.example(weekdays, bothDays), e.example(weekdays, eitherDay)
	if week := slices.Index(weeksOfTheMonth, e.fields[dayOfMonth]); week >= 0 && len(weekdays) == len("sat") {
		nth := expression{fields: e.with(dayOfMonth, "*")}
		both = nth.example(weekdays+"#"+strconv.Itoa(week+1), asInCron)
	}
	if e.fields[second] == "0" && e.fields[year] == "*" {
		either = e.example(weekdays, asInCron) // five fields
	}
	return fmt.Errorf("it has a day of month and a day of week, which tools combine differently; "+
		"write %q for days that match both, as in Spring, or %q for days that match either, as in cron", both, either)
}
