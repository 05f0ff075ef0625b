package zone

import (
	"os"
	"strings"
	"time"
)

// Name tells zones apart between hosts, which all call their own "Local".
func Name(zone *time.Location) string { return nameByLink(zone, "/etc/localtime") }

func nameByLink(zone *time.Location, localLink string) string {
	name := zone.String()
	if name == "Local" {
		name, _ = os.Readlink(localLink) // without one, the offsets stand in
	}
	if _, inDatabase, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = inDatabase
	}
	if named, err := time.LoadLocation(name); name == "" || err != nil || offsets(named) != offsets(zone) {
		return offsets(zone)
	}
	if name == "Etc/UTC" {
		return "UTC"
	}
	return name
}

// offsets describes a zone by this year's offsets in January and July.
func offsets(zone *time.Location) string {
	in := func(month time.Month) string {
		return time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, time.UTC).In(zone).Format("-07:00")
	}
	if both := in(time.January) + "/" + in(time.July); both != "+00:00/+00:00" {
		return both
	}
	return "UTC"
}
