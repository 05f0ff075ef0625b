package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// The exit codes from 64 to 78 are those of sysexits.h, and 124 is that of timeout(1).
const (
	exitFailure     = 1
	exitUsage       = 64
	exitUnavailable = 69
	exitLost        = 75
	exitCutShort    = 124
	exitNotFound    = 127
)

// exitError ends the program with a code and, unless it is empty, a message.
// Any other error is bad usage, as all of cobra's are.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

func exitWith(code int) error { return &exitError{code: code} }

func exitf(code int, format string, args ...any) error {
	return &exitError{code: code, message: fmt.Sprintf(format, args...)}
}

// outputError is for a failed write to standard output, and passes nil through.
func outputError(err error) error {
	if err == nil {
		return nil
	}
	return exitf(exitFailure, "%v", err)
}

func explain(err error) (code int, message string) {
	if err == nil {
		return 0, ""
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code, exit.message
	}
	return exitUsage, strings.TrimSpace(strings.TrimPrefix(err.Error(), "simba: "))
}

// plainly is a library's error without its prefix, and without the note that our own
// wait ended, which would read like a second fault.
func plainly(err error) string {
	text := strings.TrimPrefix(err.Error(), "simba: ")
	for _, ended := range []error{context.DeadlineExceeded, context.Canceled} {
		text = strings.TrimSuffix(text, " ("+ended.Error()+")")
	}
	return text
}

// connectionString finds the ways to give a password that are no URL: by a key, or as Go's MySQL driver takes it.
var connectionString = regexp.MustCompile(`(?i)(pass|pwd|secret)\w*"?\s*[=:]|:.*@\w*(\(|/)`)

// hidePasswords covers a message that quotes a store URL which was typed in the
// wrong place, such as that of NAME or of another flag's value.
func hidePasswords(message string, args []string) string {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			if flag, value, _ := strings.Cut(arg, "="); !strings.Contains(flag, ":") {
				arg = value
			}
		}
		if _, rest, isURL := strings.Cut(arg, "://"); isURL {
			// The scheme may have been cut from the message along with a flag.
			_, hidden, _ := strings.Cut(backend.Redact("x://"+rest), "://")
			message = strings.NewReplacer(rest, hidden, escaped(rest), escaped(hidden)).Replace(message)
		} else if connectionString.MatchString(arg) {
			hidden := backend.Redact(arg)
			message = strings.NewReplacer(arg, hidden, escaped(arg), escaped(hidden)).Replace(message)
		}
	}
	return message
}

// escaped is text as it stands between the quotes of %q.
func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
