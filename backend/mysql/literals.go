package mysql

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// inline writes the arguments into a statement. The driver would prepare it
// otherwise, at the price of a second round trip. #N stands for the list $N as
// a table with the column "name", and for records "token"; ?N for it as rows in
// parentheses. For writes of state, #N has the stamps and ~N the values.
func inline(statement string, args []any) string {
	var text []byte
	for {
		at := strings.IndexAny(statement, "$#?~'")
		if at < 0 || len(args) == 0 {
			return string(append(text, statement...))
		}
		if statement[at] == '\'' { // Within quotes, these characters are text.
			end := at + 2 + strings.IndexByte(statement[at+1:], '\'')
			text, statement = append(text, statement[:end]...), statement[end:]
			continue
		}
		text = append(text, statement[:at]...)
		switch arg := args[statement[at+1]-'1']; statement[at] {
		case '#':
			text = appendTable(text, arg)
		case '~':
			text = appendValues(text, arg.([]sqlstore.StateWrite))
		case '?':
			text = appendRows(text, arg)
		default:
			text = appendValue(text, arg)
		}
		statement = statement[at+2:]
	}
}

func appendTable(text []byte, list any) []byte {
	if writes, ok := list.([]sqlstore.StateWrite); ok {
		return appendStamps(text, writes)
	}
	const next = " UNION ALL SELECT "
	text = append(text, "SELECT "...)
	records, hasTokens := list.([]sqlstore.Record)
	if !hasTokens {
		return append(appendList(text, list.([]string), " AS name"+next), " AS name"...)
	}
	for _, r := range records {
		text = fmt.Appendf(appendString(text, r.Name), " AS name, %d AS token%s", r.Token, next)
	}
	return text[:len(text)-len(next)]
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
	case []int64:
		if len(arg) == 0 {
			return append(text, "NULL"...)
		}
		for _, id := range arg {
			text = append(strconv.AppendInt(text, id, 10), ',')
		}
		return text[:len(text)-1]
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
	return append(appendRows(text, records), ')')
}

func appendRows(text []byte, list any) []byte {
	if tickets, ok := list.([]sqlstore.NewTicket); ok {
		for _, t := range tickets {
			text = fmt.Appendf(appendString(append(text, '('), t.Name), ",%d,%d,", t.ID, t.Limit)
			text = append(appendString(text, t.Session), ","+started+"),"...)
		}
		return text[:len(text)-1]
	}
	records, hasTokens := list.([]sqlstore.Record)
	if !hasTokens {
		return append(appendList(append(text, '('), list.([]string), "),("), ')')
	}
	for _, r := range records {
		text = append(appendString(append(text, '('), r.Name), ',')
		text = append(appendString(text, r.Session), ',')
		text = append(strconv.AppendInt(text, r.Token, 10), "),"...)
	}
	return text[:len(text)-1]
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
