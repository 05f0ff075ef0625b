// Package zone finds time zones by the names that people give them, and names them
// so that hosts can compare theirs.
package zone

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	javaOffset = regexp.MustCompile(`^(?i:gmt|utc?)?([+-])(0?\d|1[0-8])(?::?([0-5]\d))?$`)
	utcName    = regexp.MustCompile(`^(?i:gmt|utc?|z)$`)
	// Java counts the hours of GMT+8 eastwards, and POSIX westwards.
	fromGreenwich = regexp.MustCompile(`^(?i:gmt|utc?)[+-]?\d`)
	// Without the dates of its summer time, a rule is followed differently on each system.
	posixRule = regexp.MustCompile(`^([A-Z]{3,5}|<[\w+-]+>)[+-]?[\d:]+(([A-Z]{3,5}|<[\w+-]+>)[+-]?[\d:]*,.+)?$`)
)

// Load takes an IANA name, "Local" for the host's zone, a fixed offset as Java writes
// it (+05:30, GMT+8), or a POSIX rule (CST-8).
func Load(name string) (*time.Location, error) {
	if name == "Local" {
		return host()
	}
	zone, err := time.LoadLocation(name)
	switch offset := javaOffset.FindStringSubmatch(name); {
	case err == nil:
		return zone, nil
	case utcName.MatchString(name):
		return time.UTC, nil
	case offset != nil:
		d, err := time.ParseDuration(offset[1] + offset[2] + "h0" + offset[3] + "m")
		return time.FixedZone(name, int(d.Seconds())), err
	}
	if zone, ok := byRule(name); ok && !fromGreenwich.MatchString(name) {
		return zone, nil
	}
	return nil, fmt.Errorf("zone %q: %w; give a name such as Europe/Berlin, or an offset such as +05:30", name, err)
}

// OfVariable is Load for the value of CRON_TZ, in which GMT+8 is west of Greenwich.
func OfVariable(name string) (*time.Location, error) {
	if zone, ok := byRule(name); ok && fromGreenwich.MatchString(name) {
		return zone, nil
	}
	return Load(name)
}

// CutPrefix takes TZ=ZONE or CRON_TZ=ZONE off a cron expression. The zone is nil if
// there is no such prefix.
func CutPrefix(spec string) (zone *time.Location, words []string, err error) {
	if words = strings.Fields(spec); len(words) == 0 {
		return nil, nil, nil
	}
	name, found := strings.CutPrefix(strings.TrimPrefix(words[0], "CRON_"), "TZ=")
	if !found {
		return nil, words, nil
	}
	if name = strings.Trim(name, `"'`); name == "" {
		return nil, nil, errors.New("zone: TZ= needs a name, such as TZ=Europe/Berlin")
	}
	if zone, err = Load(name); err != nil {
		return nil, nil, err
	}
	if now := time.Now().In(zone); fromGreenwich.MatchString(name) && offsets(zone) != "UTC" {
		_, east := now.Zone()
		const offset = "-07:00"
		return nil, nil, fmt.Errorf("zone %q: Java and cron read its sign in opposite ways; write TZ=%s for Java's meaning, or TZ=%s for cron's",
			name, now.Format(offset), now.In(time.FixedZone("", -east)).Format(offset))
	}
	return zone, words[1:], nil
}

// host is the zone in which the host's other programs run. Package time falls back to
// UTC in silence if TZ names no zone that it has.
func host() (*time.Location, error) {
	name := strings.TrimPrefix(os.Getenv("TZ"), ":")
	if _, err := time.LoadLocation(name); err == nil || filepath.IsAbs(name) {
		return time.Local, nil
	}
	if zone, ok := byRule(name); ok {
		return zone, nil
	}
	return nil, errors.New(`zone "Local": the variable TZ is ` + strconv.Quote(name) + ", which is no zone; set it to a name such as Europe/Berlin")
}

// byRule reads a POSIX rule. Package time does that only at the end of a zone file
// (RFC 8536), so this makes a file that has one nameless offset, no changes, and the rule.
func byRule(rule string) (*time.Location, bool) {
	header := "TZif2" + strings.Repeat("\x00", 15+4*4) + "\x00\x00\x00\x01\x00\x00\x00\x01"
	block := header + strings.Repeat("\x00", 6+1)
	zone, err := time.LoadLocationFromTZData(rule, []byte(block+block+"\n"+rule+"\n"))
	if err != nil || !posixRule.MatchString(rule) {
		return nil, false
	}
	abbreviation, _ := time.Now().In(zone).Zone()
	return zone, abbreviation != ""
}
