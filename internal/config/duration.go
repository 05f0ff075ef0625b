package config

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
	errDuration  = errors.New("not a duration")
)

// parseDuration reads Go's form with days allowed (1d12h), ISO 8601 (PT15S) and
// bare milliseconds. No setting takes a negative duration.
func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	if isIndex(text) {
		text += "ms"
	}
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
