package names

import (
	"strings"
	"testing"
	"time"
)

func TestWhichRecordsAreDeleted(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) int64 { return now.Add(-d).UnixMicro() }
	for _, test := range []struct {
		name             string
		token            int64
		byDefault, ifSet bool
	}{
		{"~encoded", ago(time.Hour), true, true},
		{"~encoded", ago(time.Minute), false, true},
		{"plain", ago(24 * time.Hour), false, true},
		{"plain", ago(4 * time.Second), false, false},
		{"@own", ago(24 * time.Hour), false, false},
		{"~counted", 42, false, false},
		{"~from-zookeeper", 7 << 32, false, false},
		{"~ahead", ago(-time.Hour), false, false},
	} {
		byDefault, ifSet := Retention{}.Deletes(test.name, test.token, now), KeepAllFor(5*time.Second).Deletes(test.name, test.token, now)
		if byDefault != test.byDefault || ifSet != test.ifSet {
			t.Errorf("%+v: by default %t, with keep-names %t", test, byDefault, ifSet)
		}
	}
}

func TestParseRetention(t *testing.T) {
	if got, err := ParseRetention("5s"); err != nil || got != KeepAllFor(5*time.Second) {
		t.Errorf("5s gives %+v, %v", got, err)
	}
	for _, text := range []string{"", "5", "0", "999ms", "-1h"} {
		if _, err := ParseRetention(text); err == nil || !strings.Contains(err.Error(), KeepParameter) {
			t.Errorf("%q gives the error %v", text, err)
		}
	}
}
