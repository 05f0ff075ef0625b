package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/simba-go/simba/internal/config/duration"
)

const maxFaults = 20

// settings are the merged sources. A value is expanded and checked only when it
// is asked for, so that another application's placeholders do not matter. Faults
// are collected, and a faulty value counts as absent.
type settings struct {
	merged    layer
	variables map[string]string
	// named has every key of the files for placeholders to name, by its [spelling].
	named           map[string]value
	expander        expander
	drafts          map[string]*jobDraft
	drafted         int
	files, profiles []string
	// nearMisses has the profile that was probably meant, by one that is active. corrections
	// is the same, for a reading that takes those instead.
	nearMisses, corrections map[string]string

	faults []error
	// doubts are what the application may read and we do not, and that could change the store.
	doubts   []error
	warnings []string
}

func (s *settings) failf(format string, args ...any) {
	s.faults = appendNew(s.faults, fmt.Errorf(format, args...))
}

func (s *settings) doubtf(format string, args ...any) {
	s.doubts = appendNew(s.doubts, fmt.Errorf(format, args...))
}

func appendNew(errs []error, err error) []error {
	if len(errs) >= maxFaults || slices.ContainsFunc(errs, func(e error) bool { return e.Error() == err.Error() }) {
		return errs
	}
	return append(errs, err)
}

func (s *settings) takeFaults() error {
	defer func() { s.faults = nil }()
	return errors.Join(s.faults...)
}

func (s *settings) raw(key string) (value, bool) {
	v, ok := s.merged[key]
	return v, ok
}

// exact gives a value with its spaces, as a password needs.
func (s *settings) exact(key string) string {
	v, _ := s.raw(key)
	return s.expand(v, isSecret(key))
}

func (s *settings) expand(v value, secret bool) string {
	text, err := s.resolve(v, secret)
	if err != nil {
		s.failf("%w", err)
	}
	return text
}

func (s *settings) resolve(v value, secret bool) (text string, err error) {
	if text = v.text; v.rank == fromFile && !v.literal {
		text, err = s.expander.expand(v.text, 0)
	}
	if unset, ok := errors.AsType[unsetError](err); ok && secret && !isPlainName(unset.name, v.text) {
		err = errors.New(`a placeholder is not set, and has no default; write "\${" for the characters themselves`)
	}
	switch {
	case v.flaw != "":
		return "", v.fault()
	case err != nil:
		return "", fmt.Errorf("%s: %w", v.origin, err)
	case v.rank == fromFile && strings.ContainsRune(text, utf8.RuneError):
		return "", fmt.Errorf("%s: the value is %s", v.origin, notUTF8)
	}
	return text, nil
}

const notUTF8 = "not UTF-8; save the file in that encoding"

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
		s.failf("%s is %.40q; it must be %s", v.origin, text, want)
	}
	return result, err == nil
}

// optional is nil for a value that [parsed] did not find.
func optional[T any](value T, ok bool) *T {
	if !ok {
		return nil
	}
	return &value
}

// duration reads a key that JVM nodes share, for which a bare number is milliseconds.
func (s *settings) duration(key string) (time.Duration, bool) {
	return parsed(s, key, "a duration such as 15s, 1d, PT15S or 15000 (milliseconds)", func(text string) (time.Duration, error) {
		if number := withoutZeroFraction(text); isIndex(number) {
			text = number + "ms"
		}
		return duration.Parse(text)
	})
}

// withoutZeroFraction is for the tools that write 3 as 3.0.
func withoutZeroFraction(text string) string {
	// With three zeros, the point may separate thousands.
	return strings.TrimSuffix(strings.TrimSuffix(text, ".00"), ".0")
}

func (s *settings) integer(key string, least, most int) (int, bool) {
	return parsed(s, key, fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (int, error) {
		n, err := strconv.Atoi(withoutZeroFraction(text))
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
