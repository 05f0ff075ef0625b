package config

import (
	"strings"
	"testing"
	"time"
)

var durations = map[string]time.Duration{
	"0": 0, "250": 250 * time.Millisecond, "15S": 15 * time.Second, "1d": 24 * time.Hour, "1.5d": 36 * time.Hour,
	"1d12h": 36 * time.Hour, "PT0.5S": time.Second / 2, "P1DT1H1M": 25*time.Hour + time.Minute, "p2d": 48 * time.Hour, "7us": 7000,
	"": -1, "P": -1, "PT": -1, "P1M": -1, "-1s": -1, "1.5": -1, "1d5": -1, "1w": -1, "106752d": -1, "99999999999999999999": -1,
}

func TestDurations(t *testing.T) {
	for text, want := range durations {
		if got, err := parseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, _ := parseDuration(text)
		if again, err := parseDuration(d.String()); d < 0 || again != d || err != nil {
			t.Errorf("%q gave %v, which reads as %v, %v", text, d, again, err)
		}
	})
}

func FuzzPlaceholders(f *testing.F) {
	for _, text := range []string{"${a}", "${b:${c:{}}}", `\${`, "${", "${self}", "$$}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		x := expander{lookup: func(name string) (string, bool, bool) { return text, name == "a", name == "a" || name == "self" }}
		if got, err := x.expand("<${a}>", 0); got != "<"+text+">" || err != nil {
			t.Errorf("a variable's %q became %q, %v", text, got, err)
		}
		if got, err := x.expand(strings.ReplaceAll(text, "${", `\${`), 0); got != text || err != nil {
			t.Errorf("%q, escaped, became %q, %v", text, got, err)
		}
		if got, err := x.expand(text, 0); err != nil && got != "" {
			t.Errorf("%q gave both %q and %v", text, got, err)
		}
	})
}

func FuzzKeys(f *testing.F) {
	for _, key := range []string{"session.leaseDuration", "jobs[a.b].command[0]", "jobs.a.environment.X", "jobs", "[", "..", "store.x", "jobs[].cron"} {
		f.Add(key, "1")
	}
	f.Fuzz(func(t *testing.T, key, text string) {
		c, err := Load(Sources{Overrides: map[string]string{"simba." + key: text}})
		if (c == nil) == (err == nil) {
			t.Errorf("%q gave %v and %v", key, c, err)
		}
		if got := splitKey("a[" + key + "].b"); !strings.Contains(key, "]") && (len(got) != 3 || got[1] != key) {
			t.Errorf("%q in brackets became %q", key, got)
		}
	})
}
