package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// The exit codes above 1 are those of sysexits.h.
const (
	exitFailure     = 1
	exitUsage       = 64
	exitUnavailable = 69
	exitLost        = 75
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
		}
	}
	return message
}

// escaped is text as it stands between the quotes of %q.
func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
