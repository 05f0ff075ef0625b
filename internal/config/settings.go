package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/knadh/koanf/v2"
)

const maxFaults = 20

// settings are the merged sources. A value is expanded and checked only when it
// is asked for, so that another application's placeholders do not matter. Faults
// are collected, and a faulty value counts as absent.
type settings struct {
	merged    *koanf.Koanf
	variables map[string]string
	// relaxed has every key of the file, squashed, for placeholders to name.
	relaxed  map[string]value
	expander expander
	drafts   map[string]*jobDraft

	faults   []error
	warnings []string
}

func (s *settings) failf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if len(s.faults) < maxFaults && !slices.ContainsFunc(s.faults, func(e error) bool { return e.Error() == err.Error() }) {
		s.faults = append(s.faults, err)
	}
}

func (s *settings) takeFaults() error {
	defer func() { s.faults = nil }()
	return errors.Join(s.faults...)
}

func (s *settings) raw(key string) (value, bool) {
	v, ok := s.merged.Get(key).(value)
	return v, ok
}

// exact gives a value with its spaces, as a password needs.
func (s *settings) exact(key string) string {
	v, _ := s.raw(key)
	return s.expand(v, isSecret(key))
}

func (s *settings) expand(v value, secret bool) string {
	if v.Rank != fromFile || v.Origin == "" {
		return v.Text
	}
	text, err := s.expander.expand(v.Text, 0)
	if unset, ok := errors.AsType[unsetError](err); ok && secret && !isPlainName(unset.name, v.Text) {
		err = errors.New(`a placeholder is not set, and has no default; write "\${" for the characters themselves`)
	}
	switch {
	case err != nil:
		s.failf("%s: %w", v.Origin, err)
	case v.Unquoted:
		s.failf("%s: put a value that begins with ! or & in quotes", v.Origin)
	case strings.ContainsRune(text, utf8.RuneError):
		s.failf("%s: the value is not UTF-8; save the file in that encoding", v.Origin)
	default:
		return text
	}
	return ""
}

// isPlainName tells a placeholder from a piece of a password that looks like one.
func isPlainName(name, text string) bool {
	return text == "${"+name+"}" || name == strings.ToUpper(name) && strings.Contains(name, "_")
}

func (s *settings) text(key string) string { return strings.TrimSpace(s.exact(key)) }

// parsed reports false for a value that is absent, empty or faulty.
func parsed[T any](s *settings, key, want string, parse func(string) (T, error)) (result T, ok bool) {
	text := s.text(key)
	if text == "" {
		return result, false
	}
	result, err := parse(text)
	if err != nil {
		v, _ := s.raw(key)
		s.failf("%s is %.40q; it must be %s", v.Origin, text, want)
	}
	return result, err == nil
}

func (s *settings) duration(key string) (time.Duration, bool) {
	return parsed(s, key, "a duration such as 15s, 1d, PT15S or 15000 (milliseconds)", parseDuration)
}

func (s *settings) integer(key string, least, most int) (int, bool) {
	return parsed(s, key, fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if n < least || n > most {
			err = strconv.ErrRange
		}
		return n, err
	})
}

func (s *settings) optionalBoolean(key string) (b, ok bool) {
	return parsed(s, key, "true or false", func(text string) (bool, error) {
		switch text = strings.ToLower(text); text {
		case "yes", "on":
			return true, nil
		case "no", "off":
			return false, nil
		}
		return strconv.ParseBool(text)
	})
}

func (s *settings) boolean(key string, absent bool) bool {
	if b, ok := s.optionalBoolean(key); ok {
		return b
	}
	return absent
}

// choice gives one of the choices in lower case, or "".
func (s *settings) choice(key string, choices ...string) string {
	choice, _ := parsed(s, key, "one of "+strings.Join(choices, ", "), func(text string) (string, error) {
		if text = strings.ToLower(text); slices.Contains(choices, text) {
			return text, nil
		}
		return "", strconv.ErrSyntax
	})
	return choice
}
