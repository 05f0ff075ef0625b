package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// duration is a flag's value that is never negative.
type duration struct {
	value *time.Duration
	rule  durationRule
}

type durationRule int

const (
	zeroAllowed durationRule = iota
	positive
	// bareSeconds also takes a number with no unit, as flock(1) does.
	bareSeconds
)

func (d duration) Type() string { return "duration" }

func (d duration) String() string {
	if d.value == nil || *d.value == 0 {
		// For pflag, this means that the help need show no default.
		return "0"
	}
	return d.value.String()
}

func (d duration) Set(text string) error {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && d.rule == bareSeconds {
		text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	parsed, err := time.ParseDuration(text)
	switch {
	case err != nil && d.rule == bareSeconds:
		return errors.New("must be a number of seconds, or a duration such as 500ms or 2m")
	case err != nil:
		return errors.New("must be a duration with a unit, such as 500ms, 15s or 1h30m")
	case parsed < 0:
		return errors.New("must not be negative")
	case parsed == 0 && d.rule == positive:
		return errors.New("must be positive")
	}
	*d.value = parsed
	return nil
}

// boundedInt is a flag's value from least to most.
type boundedInt struct {
	value       *int
	least, most int
}

func (b boundedInt) Type() string { return "number" }

func (b boundedInt) String() string { return strconv.Itoa(*b.value) }

func (b boundedInt) Set(text string) error {
	parsed, err := strconv.Atoi(text)
	if err != nil || parsed < b.least || parsed > b.most {
		return fmt.Errorf("must be a whole number from %d to %d", b.least, b.most)
	}
	*b.value = parsed
	return nil
}

func exitCodeFlag(code *int) pflag.Value { return boundedInt{code, 0, math.MaxUint8} }

// keyValues is a repeatable KEY=VALUE flag. Commas and quotes mean nothing in it.
type keyValues map[string]string

func (m keyValues) Type() string { return "KEY=VALUE" }

func (m keyValues) String() string { return "" }

func (m keyValues) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("must be KEY=VALUE")
	}
	m[key] = value
	return nil
}

// nameAndCommand splits the arguments of "NAME -- CMD…". The command may be empty.
func nameAndCommand(cmd *cobra.Command, args []string) (name string, command []string, err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, command = args[:dash], args[dash:]
	}
	switch len(args) {
	case 0:
		return "", nil, missingName(cmd)
	case 1:
		return args[0], command, checkName(args[0])
	}
	return "", nil, fmt.Errorf("unexpected argument %q: the command goes after --, as in %s", args[1], cmd.UseLine())
}

func missingName(cmd *cobra.Command) error {
	return fmt.Errorf("NAME is missing: use %s", cmd.UseLine())
}

var errNoCommand = errors.New("the command is missing")

func missingCommand(cmd *cobra.Command) error {
	return fmt.Errorf("%w: use %s", errNoCommand, cmd.UseLine())
}
