package cli

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOutputIsCutIntoLines(t *testing.T) {
	full := strings.Repeat("x", maxLineBytes)
	for name, c := range map[string]struct {
		output string
		want   []string
	}{
		"nothing":        {"", nil},
		"line ends":      {"a\r\n\nb", []string{"a", "", "b"}},
		"at the limit":   {full + "\r\n" + full + "\n", []string{full, full}},
		"over the limit": {full + "y\n" + full + full + "z", []string{full, "y", full, full, "z"}},
		"in a character": {full[1:] + "€ and on\n", []string{full[1:], "€ and on"}},
	} {
		var got []string
		eachLine(iotest.HalfReader(strings.NewReader(c.output)), func(line []byte) { got = append(got, string(line)) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got the %d lines %.20q, want %d", name, len(got), got, len(c.want))
		}
	}
}
