// Package statuspage shows who holds what in a store as a web page, and as metrics.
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

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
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
	// Client, if set, is what the page's buttons act through.
	Client *simba.Client
	Log    *slog.Logger
}

// Handler serves the page at "/". It reads the store only while somebody looks,
// and no more for many viewers than for one. The end of ctx cancels a read.
func Handler(ctx context.Context, config Config) http.Handler {
	source := newSource(ctx, config)
	blank := view{Store: printable.Line(backend.Redact(config.StoreURL))}

	mux := http.NewServeMux()
	if config.Client != nil {
		var act http.Handler
		act, blank.Token = actions(config, source)
		mux.Handle("POST /actions", act)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(status.Collector(func() *status.Status {
		if latest := source.within(config.Timeout); latest.Waited == 0 {
			return latest.status
		}
		return nil
	}))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		v := blank
		v.reading = source.latest()
		if name := r.URL.Query().Get("job"); name != "" {
			v.Job = readJobPage(r.Context(), config, name, v.reading)
		}
		page, err := v.render(r.URL.Query())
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
	return checkHost(config, mux)
}

// readJobPage does not wait for a store that is known to be failing.
func readJobPage(ctx context.Context, config Config, name string, latest reading) *jobPage {
	page := &jobPage{Name: name}
	switch {
	case simba.ValidateName(name) != nil:
	case latest.Failure != "" || latest.Waited > 0:
		page.Failure = "the store does not answer"
	default:
		ctx, cancel := context.WithTimeout(ctx, min(config.Timeout, actionLimit))
		defer cancel()
		var err error
		if page.History, page.Known, err = status.ReadHistory(ctx, config.Store, name); err != nil {
			page.Failure = printable.Line(err.Error())
		}
	}
	return page
}
