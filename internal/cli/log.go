package cli

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
)

type logFlags struct {
	level    slog.Level
	levelSet bool
}

func (l *logFlags) register(flags *pflag.FlagSet) {
	const usage = "the least `level` to log: debug, info, warn or error (default info, and error for lock)"
	flags.Func("log-level", usage, func(text string) error {
		if l.level.UnmarshalText([]byte(text)) != nil {
			return errors.New("must be debug, info, warn or error")
		}
		l.levelSet = true
		return nil
	})
}

func (l *logFlags) logger(defaultLevel slog.Level) *slog.Logger {
	level := defaultLevel
	if l.levelSet {
		level = l.level
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
