package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
)

type logFlags struct {
	level    slog.Level
	levelSet bool
	json     bool
}

func (l *logFlags) register(flags *pflag.FlagSet) {
	const usage = "the least `level` to log: debug, info, warn or error (default info, and error for lock and once)"
	flags.Func("log-level", usage, func(text string) error {
		if l.level.UnmarshalText([]byte(text)) != nil {
			return errors.New("must be debug, info, warn or error")
		}
		l.levelSet = true
		return nil
	})
	flags.Func("log-format", "the `format` of the log: text or json (default text)", func(text string) error {
		if l.json = text == "json"; !l.json && text != "text" {
			return errors.New("must be text or json")
		}
		return nil
	})
}

func (l *logFlags) logger(defaultLevel slog.Level) *slog.Logger {
	level := defaultLevel
	if l.levelSet {
		level = l.level
	}
	options := &slog.HandlerOptions{Level: level}
	if l.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// say writes a message that no --log-level hides: a plain line, or a record if
// the log is JSON.
func (l *logFlags) say(level slog.Level, message string) {
	if l.json {
		slog.New(slog.NewJSONHandler(os.Stderr, nil)).Log(context.Background(), level, message)
		return
	}
	fmt.Fprintln(os.Stderr, "simba:", message)
}
