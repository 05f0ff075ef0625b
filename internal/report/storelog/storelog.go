// Package storelog lets an operator see that all nodes use the same store.
package storelog

import (
	"context"
	"log/slog"

	"github.com/simba-go/simba/backend"
)

// Write logs the store that was opened from a URL, and at debug level the parameters that it ignores.
func Write(logger *slog.Logger, store backend.Backend, url string) {
	d := backend.Description{Store: backend.Redact(url)}
	if describer, ok := store.(backend.Describer); ok {
		d = describer.Describe()
	}
	attrs := []slog.Attr{slog.String("store", d.Store)}
	if d.Schema != "" {
		attrs = append(attrs, slog.String("schema", d.Schema))
	}
	logger.LogAttrs(context.Background(), slog.LevelInfo, "simba: using the store", attrs...)
	for _, name := range d.Ignored {
		logger.Debug("simba: ignoring a parameter of the store's URL", "parameter", name)
	}
}
