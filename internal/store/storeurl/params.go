package storeurl

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Take removes a parameter and returns its last value, as drivers do. A store takes all
// that it knows, and leaves the rest to [Rules.Sift].
func Take(params url.Values, key string) string {
	values := params[key]
	params.Del(key)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// TakeAny is [Take] for a parameter of other clients, which each spell it in their own way:
// "sslmode" also finds sslMode and ssl-mode. The key is as it was written, or empty.
func TakeAny(params url.Values, spellings ...string) (key, value string) {
	for _, given := range slices.Sorted(maps.Keys(params)) {
		if isAnyOf(given, spellings) {
			return given, Take(params, given)
		}
	}
	return "", ""
}

func isAnyOf(word string, spellings []string) bool {
	return slices.ContainsFunc(spellings, func(spelling string) bool { return squash(spelling) == squash(word) })
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

func squash(word string) string { return separators.Replace(strings.ToLower(word)) }

// TakeAs is [Take] for a value that must be parsed; want describes a good one. If the
// parameter is absent, into keeps its default.
func TakeAs[T any](params url.Values, key, want string, parse func(string) (T, error), into *T) error {
	return take(params, key, into, func(text string) (T, error) {
		value, err := parse(text)
		if err != nil {
			err = BadValue(key, text, want)
		}
		return value, err
	})
}

// TakeBool is [TakeAs] for true or false.
func TakeBool(params url.Values, key string, into *bool) error {
	return TakeAs(params, key, "true or false", strconv.ParseBool, into)
}

// TakeCommon reads the parameters that every store has: recovery-wait and keep-names.
func TakeCommon(params url.Values, wait *recovery.Wait, retention *names.Retention) error {
	return cmp.Or(take(params, recovery.WaitParameter, wait, recovery.ParseWait), take(params, names.KeepParameter, retention, names.ParseRetention))
}

func take[T any](params url.Values, key string, into *T, parse func(string) (T, error)) (err error) {
	if !params.Has(key) {
		return nil
	}
	if err := RefuseRepeats(params, key); err != nil {
		return err
	}
	text := Take(params, key)
	if *into, err = parse(text); err != nil && !oneWord.MatchString(text) {
		return BadValue(key, text, "one word or number")
	}
	return err
}

var oneWord = regexp.MustCompile(`^[\w.-]*$`)

// BadValue is the error for a parameter's value. It quotes only a single word, since more
// may be text that was not meant as the value.
func BadValue(key, value, want string) error {
	if !oneWord.MatchString(value) {
		return fmt.Errorf("%s must be %s", key, want)
	}
	return fmt.Errorf("%s is %q: it must be %s", key, value, want)
}

// RefuseRepeats fails if one of the parameters has several values.
func RefuseRepeats(params url.Values, keys ...string) error {
	for _, key := range keys {
		if len(slices.Compact(slices.Clone(params[key]))) > 1 {
			return fmt.Errorf("%s is given twice, and must not come more than once", key)
		}
	}
	return nil
}

// IsNumber says whether a value is a whole number with no unit, as other clients write times.
func IsNumber(value string) bool {
	_, err := strconv.ParseUint(value, 10, 32)
	return err == nil
}
