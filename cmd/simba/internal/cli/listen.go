package cli

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"

	"github.com/simba-go/simba/cmd/simba/internal/httpserve"
	"github.com/simba-go/simba/internal/report/leadercheck"
	"github.com/simba-go/simba/simbahttp"
	"github.com/simba-go/simba/simbaprom"
)

func listenFlag(flags *pflag.FlagSet) *string {
	return flags.String("listen", "", "serve metrics, health and this node's status at this `address`, such as 127.0.0.1:7471")
}

// listen serves the node's endpoints, unless the address is empty. Call it before any
// work starts, or the metrics miss that work. It serves on while commands are stopping,
// since a failed liveness probe would get the process killed.
func (n *node) listen(address string, promise leadercheck.Promise) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	ctx := context.Background()
	server, err := httpserve.Listen(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("/", simbahttp.Handler(n.client))
	mux.Handle(leadercheck.Pattern, leadercheck.Handler(n.client, promise))
	if n.settings.MetricsEnabled {
		// The default registry also describes the process and the Go runtime.
		prometheus.MustRegister(simbaprom.New(n.client))
		mux.Handle("GET /metrics", promhttp.Handler())
	}
	n.log.Info("listening", "address", server.Addr().String())

	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(ctx, mux, n.log); err != nil {
			n.log.Error("the HTTP server has stopped; the work goes on", "error", err)
		}
	})
	return func() { cancel(); serving.Wait() }, nil
}
