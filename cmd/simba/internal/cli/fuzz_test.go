package cli

import (
	"strings"
	"testing"
	"time"
)

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"", "0", "1.5", "-1s", "1h30m", "NaN", "1e400", "256", "a=b=c", "=b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, rule := range []durationRule{zeroAllowed, positive, bareSeconds} {
			var d time.Duration
			if err := (duration{&d, rule}).Set(text); d < 0 || err != nil && d != 0 || err == nil && d == 0 && rule == positive {
				t.Errorf("%q under rule %d is %v, with the error %v", text, rule, d, err)
			}
		}
		var code int
		if _ = exitCodeFlag(&code).Set(text); code < 0 || code > 255 {
			t.Errorf("%q is the exit code %d", text, code)
		}
		pairs := keyValues{}
		if key, _, _ := strings.Cut(text, "="); pairs.Set(text) == nil && (key == "" || key+"="+pairs[key] != text) {
			t.Errorf("%q is the metadata %q", text, pairs)
		}
	})
}
