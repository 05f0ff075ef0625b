//go:build unix

package shellword_test

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/simba-go/simba/internal/report/shellword"
)

func wantReadBack(t *testing.T, word, quoted string) {
	t.Helper()
	out, err := exec.Command("sh", "-c", `set -- `+quoted+`; printf '%s:%s' $# "$1"`).Output()
	if err != nil || string(out) != "1:"+word {
		t.Errorf("%q, written as %s, was read as %q (%v)", word, quoted, out, err)
	}
}

func TestAShellReadsTheWordBack(t *testing.T) {
	for _, word := range []string{"", "plain", "größe", "a  b", "it's", "''", "$HOME", "`id`", "*", "~", "#a", "a;b", `a\`, "a\nb", "\xff"} {
		wantReadBack(t, word, shellword.Quote(word))
	}
}

func TestAShellReadsAPrintableWordBack(t *testing.T) {
	for _, word := range []string{"plain", " a  b", "a\u00a0b", "\u202e'%s", "\x1b[2J"} {
		quoted := shellword.QuotePrintably(word)
		if strings.ContainsFunc(quoted, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("%q cannot be printed", quoted)
		}
		wantReadBack(t, word, quoted)
	}
}

func TestAPlainWordGetsNoQuotes(t *testing.T) {
	for _, word := range []string{"billing.3", "--at=12:00", "/usr/bin/größe"} {
		if got := shellword.Quote(word); got != word {
			t.Errorf("%s is written as %s", word, got)
		}
	}
}
