package zone

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestZonesAreReadAsTheirAuthorsMeanThem(t *testing.T) {
	for name, want := range map[string]string{
		"Europe/Berlin": "+01:00/+02:00", "utc": "UTC", "Z": "UTC", "GMT+0": "UTC", "Etc/GMT+8": "-08:00/-08:00",
		"GMT+8": "+08:00/+08:00", "UTC-03:30": "-03:30/-03:30", "+05:30": "+05:30/+05:30", "+0545": "+05:45/+05:45", "-08": "-08:00/-08:00",
		"CST-8": "+08:00/+08:00", "<+0330>-3:30": "+03:30/+03:30", "CET-1CEST,M3.5.0,M10.5.0/3": "+01:00/+02:00",
	} {
		if zone, err := Load(name); err != nil || offsets(zone) != want {
			t.Errorf("%s: %v, %v; want %s", name, zone, err, want)
		}
	}
	for _, name := range []string{"Mars/Olympus", "IST", "+19", "+05:60", "GMT+25", "GMT8", "8", "CST-8,", "Asia/Tokyo9", "Berlin1", "CET-1CEST"} {
		if zone, err := Load(name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v, %v; want an error that names it", name, zone, err)
		}
	}
}

func TestTheHostsZoneIsThatOfItsOwnPrograms(t *testing.T) {
	for variable, want := range map[string]string{"CST-8": "+08:00/+08:00", "GMT+8": "-08:00/-08:00", "UTC0": "UTC", "Mars/Olympus": ""} {
		t.Setenv("TZ", variable)
		if zone, err := Load("Local"); (err != nil) != (want == "") || err == nil && offsets(zone) != want {
			t.Errorf("TZ=%s: %v, %v; want %q", variable, zone, err, want)
		}
	}
}

func TestZonesHaveNamesThatHostsCanCompare(t *testing.T) {
	berlin, _ := Load("Europe/Berlin")
	utc, _ := Load("Etc/UTC")
	for want, zone := range map[string]*time.Location{
		"Europe/Berlin": berlin,
		"UTC":           utc,
		"+01:00/+01:00": time.FixedZone("", 3600),
		"+02:00/+02:00": time.FixedZone("UTC", 7200),
		"+09:00/+09:00": time.FixedZone("Local", 9*3600),
	} {
		if got := nameByLink(zone, filepath.Join(t.TempDir(), "missing")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	link := filepath.Join(t.TempDir(), "localtime")
	if err := os.Symlink("../usr/share/zoneinfo/Asia/Tokyo", link); err != nil {
		t.Skip(err)
	}
	if got := nameByLink(time.FixedZone("Local", 9*3600), link); got != "Asia/Tokyo" {
		t.Errorf("a host in Tokyo is in %q", got)
	}
}

func TestTheSignOfGreenwichInAVariable(t *testing.T) {
	for name, hours := range map[string]int{"GMT+8": -8, "UTC-3": 3, "Asia/Tokyo": 9, "+05:00": 5} {
		in, err := OfVariable(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, east := time.Now().In(in).Zone(); east != hours*3600 {
			t.Errorf("CRON_TZ=%s is %d s east", name, east)
		}
	}
}
