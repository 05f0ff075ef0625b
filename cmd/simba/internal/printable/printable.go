// Package printable keeps what others wrote in a store from steering a terminal.
package printable

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Cell quotes text that could steer a terminal or pass for another cell.
func Cell(text string) string {
	quoted := strconv.Quote(text)
	if text == "" || quoted[1:len(quoted)-1] != text || strings.ContainsAny(text, " =") {
		return quoted
	}
	return text
}

// Line makes one line of a message that may quote a server.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return utf8.RuneError
	}, strings.Join(strings.Fields(text), " "))
}

// JSON encodes a value on one line. JSON lets through some characters that steer
// a terminal, such as U+009B, so those are escaped too.
func JSON(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	line := make([]byte, 0, len(encoded)+1)
	for _, r := range string(encoded) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return line, err
}

// WriteJSON writes [JSON] and a line feed.
func WriteJSON(w io.Writer, value any) error {
	line, err := JSON(value)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}
