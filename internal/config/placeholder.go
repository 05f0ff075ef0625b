package config

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxPlaceholderDepth = 32
	// maxExpansion bounds the bytes read for all of a file's placeholders, since
	// keys that each name the next twice would double them at every step.
	maxExpansion = 16 * maxFileBytes
	// lookupCost makes many tiny placeholders count towards it too.
	lookupCost = 512
)

var (
	errUnclosed  = errors.New(`a "${" is not closed; write "\${" for the characters themselves`)
	errRecursive = errors.New("its placeholders refer to each other without end, or grow too large")
)

type unsetError struct{ name string }

func (e unsetError) Error() string {
	return fmt.Sprintf("${%.80s} is not set, and has no default", e.name)
}

// expander replaces ${NAME} and ${NAME:default}.
type expander struct {
	lookup func(name string) (value, bool)
	spent  int
}

func (x *expander) expand(text string, depth int) (string, error) {
	if x.spent += len(text); depth > maxPlaceholderDepth || x.spent > maxExpansion {
		return "", errRecursive
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		if literal, escaped := strings.CutSuffix(before, `\`); escaped {
			out.WriteString(literal + "${")
			text = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return "", errUnclosed
		}
		value, err := x.resolve(after[:end], depth+1)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = after[end+1:]
	}
}

func (x *expander) resolve(placeholder string, depth int) (string, error) {
	x.spent += lookupCost
	name, fallback, hasFallback := cutDefault(placeholder)
	name, err := x.expand(name, depth)
	if err != nil {
		return "", err
	}
	switch v, found := x.lookup(name); {
	case found && v.flaw != "":
		return "", v.fault()
	case found && (v.literal || v.rank > fromFile):
		if x.spent += len(v.text); x.spent > maxExpansion {
			return "", errRecursive
		}
		return v.text, nil
	case found:
		return x.expand(v.text, depth)
	case hasFallback:
		return x.expand(fallback, depth)
	}
	return "", unsetError{name}
}

// cutDefault passes over the colons of placeholders in the name, as in ${db.${STAGE:dev}.url}.
func cutDefault(placeholder string) (name, fallback string, found bool) {
	for i := 0; i < len(placeholder); i++ {
		switch placeholder[i] {
		case '{':
			i += 1 + closingBrace(placeholder[i+1:])
		case ':':
			return placeholder[:i], placeholder[i+1:], true
		}
	}
	return placeholder, "", false
}

func closingBrace(text string) int {
	open := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}
