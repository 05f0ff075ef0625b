// Package shellword writes text so that a POSIX shell reads it as one word.
package shellword

import (
	"fmt"
	"strings"
	"unicode"
)

// Quote leaves a word as it is if nothing in it means anything to a shell.
func Quote(word string) string {
	if word != "" && !strings.ContainsFunc(word, needsQuotes) {
		return word
	}
	return "'" + Escape(word) + "'"
}

// QuotePrintably is [Quote] for a terminal or a page. What could steer those, or get lost
// in a copy, is spelled out for printf.
func QuotePrintably(word string) string {
	var shown strings.Builder
	for _, r := range Quote(word) {
		if unicode.IsPrint(r) {
			shown.WriteRune(r)
			continue
		}
		shown.WriteString(`'"$(printf '`)
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&shown, `\%03o`, b)
		}
		shown.WriteString(`')"'`)
	}
	return shown.String()
}

// Escape gives text as it stands between the quotes of [Quote].
func Escape(text string) string { return strings.ReplaceAll(text, "'", `'\''`) }

func needsQuotes(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number) && !strings.ContainsRune("_@%+=:,./-", r)
}
