package mysql

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/simba-go/simba/internal/sqlstore"
)

// inline writes the arguments into a statement. The driver would prepare it
// otherwise, at the price of a second round trip. #N stands for the list $N as
// a table with the column "name".
func inline(statement string, args []any) string {
	var text []byte
	for {
		at := strings.IndexAny(statement, "$#")
		if at < 0 || len(args) == 0 {
			return string(append(text, statement...))
		}
		text = append(text, statement[:at]...)
		if arg := args[statement[at+1]-'1']; statement[at] == '#' {
			text = appendList(append(text, "SELECT "...), arg.([]string), " AS name UNION ALL SELECT ")
			text = append(text, " AS name"...)
		} else {
			text = appendValue(text, arg)
		}
		statement = statement[at+2:]
	}
}

func appendValue(text []byte, arg any) []byte {
	switch arg := arg.(type) {
	case int64:
		return strconv.AppendInt(text, arg, 10)
	case string:
		return appendString(text, arg)
	case []byte:
		return appendHex(text, arg)
	case []string:
		if len(arg) == 0 {
			return append(text, "NULL"...)
		}
		return appendList(text, arg, ",")
	case []sqlstore.Record:
		return appendMatch(text, arg)
	default:
		panic(fmt.Sprintf("mysql: a statement has an argument of type %T", arg))
	}
}

// appendMatch writes the condition that a row is one of the records. The list
// of names comes first, since every server turns that into look-ups by key.
func appendMatch(text []byte, records []sqlstore.Record) []byte {
	text = append(text, "name IN ("...)
	for _, r := range records {
		text = append(appendString(text, r.Name), ',')
	}
	text = append(text[:len(text)-1], ") AND (name, session_id, token) IN ("...)
	for _, r := range records {
		text = append(appendString(append(text, '('), r.Name), ',')
		text = append(appendString(text, r.Session), ',')
		text = append(strconv.AppendInt(text, r.Token, 10), "),"...)
	}
	return append(text[:len(text)-1], ')')
}

func appendList(text []byte, items []string, separator string) []byte {
	for i, item := range items {
		if i > 0 {
			text = append(text, separator...)
		}
		text = appendString(text, item)
	}
	return text
}

// appendString escapes nothing, as escapes depend on sql_mode and the character
// set. What is not plainly harmless is written in hex.
func appendString(text []byte, s string) []byte {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return appendHex(text, []byte(s))
	}
	return append(append(append(text, '\''), s...), '\'')
}

func appendHex(text, value []byte) []byte {
	return append(hex.AppendEncode(append(text, "x'"...), value), '\'')
}
