package duration

import (
	"testing"
	"time"
)

var durations = map[string]time.Duration{
	"0": 0, "250": -1, "1 h 30 m": 90 * time.Minute, "1 5s": -1, "15S": 15 * time.Second, "1d": 24 * time.Hour, "1.5d": 36 * time.Hour,
	"1d12h": 36 * time.Hour, "PT0.5S": time.Second / 2, "P1DT1H1M": 25*time.Hour + time.Minute, "p2d": 48 * time.Hour, "7us": 7000,
	"": -1, "P": -1, "PT": -1, "P1M": -1, "-1s": -1, "1.5": -1, "1d5": -1, "1w": -1, "106752d": -1, "99999999999999999999": -1,
}

func TestDurations(t *testing.T) {
	for text, want := range durations {
		if got, err := Parse(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, _ := Parse(text)
		if again, err := Parse(d.String()); d < 0 || again != d || err != nil {
			t.Errorf("%q gave %v, which reads as %v, %v", text, d, again, err)
		}
	})
}
