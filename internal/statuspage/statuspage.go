// Package statuspage shows who holds what in a store as a read-only web page.
//
// The server filters, pages and escapes. The page's script only asks for the page
// again and applies the difference, so it never turns a store's text into markup.
package statuspage

import (
	"context"
	"embed"
	"log/slog"
	"net/http"
	"time"

	"github.com/simba-go/simba/backend"
)

//go:embed assets
var assets embed.FS

// Config says what to show, and to whom.
type Config struct {
	Store backend.Lister
	// StoreURL is shown without its password.
	StoreURL string
	// Timeout limits each read of the store.
	Timeout time.Duration
	// Hosts are the names under which the page is served, besides localhost and
	// IP addresses. AnyHost serves it under every name.
	Hosts   []string
	AnyHost bool
	Log     *slog.Logger
}

// Handler serves the page at "/". It reads the store only while somebody looks,
// and no more for many viewers than for one. The end of ctx cancels a read.
func Handler(ctx context.Context, config Config) http.Handler {
	source := newSource(ctx, config)
	store := backend.Redact(config.StoreURL)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		page, err := render(store, source.latest(), r.URL.Query())
		if err != nil {
			config.Log.Error("the page cannot be drawn", "error", err)
			http.Error(w, "The page cannot be drawn; see the log.", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page)
	})
	for _, name := range []string{"page.css", "page.js", "icon.svg"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, assets, "assets/"+name)
		})
	}
	return guard(config, mux)
}
