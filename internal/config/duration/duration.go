// Package duration reads lengths of time as files and cron expressions give them.
package duration

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

const number = `\d+(?:\.\d+)?`

var (
	isoDuration  = regexp.MustCompile(`^p(?:(` + number + `)d)?(?:t((?:` + number + `h)?(?:` + number + `m)?(?:` + number + `s)?))?$`)
	daysDuration = regexp.MustCompile(`^(` + number + `)d(\d.*)?$`)
	spaceAtUnit  = regexp.MustCompile(`\s*(\pL+)\s*`)
	errDuration  = errors.New("want a duration with a unit, such as 90s, 1h30m or 1d")
)

// Parse reads Go's form with days allowed (1d12h), and ISO 8601 (PT15S). It refuses
// a negative duration, and a number other than 0 that has no unit.
func Parse(text string) (time.Duration, error) {
	text = strings.ToLower(spaceAtUnit.ReplaceAllString(text, "$1"))
	days, rest := "", text
	for _, form := range []*regexp.Regexp{isoDuration, daysDuration} {
		if match := form.FindStringSubmatch(text); match != nil {
			days, rest = match[1], match[2]
		}
	}
	if days != "" && rest == "" {
		rest = "0"
	}
	hours, daysErr := time.ParseDuration("0" + days + "h")
	d, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || d < 0 || hours > (math.MaxInt64-d)/24 {
		return 0, errDuration
	}
	return 24*hours + d, nil
}
