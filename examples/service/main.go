// Service is a small service on packages starter, simbaprom and simbahttp. Start
// two in this directory, and stop the one that leads:
//
//	go run . -listen 127.0.0.1:8080
//	go run . -listen 127.0.0.1:8081
//	curl 127.0.0.1:8080/actuator/simba
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/simba-go/simba"
	_ "github.com/simba-go/simba/backend/sqlite" // import each store that the service may use
	"github.com/simba-go/simba/simbahttp"
	"github.com/simba-go/simba/simbaprom"
	"github.com/simba-go/simba/starter"
)

func main() {
	file := flag.String("config", "service.yaml", "the configuration `file`")
	address := flag.String("listen", "127.0.0.1:8080", "the `address` for metrics, health and status")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := net.Listen("tcp", *address)
	if err == nil {
		err = run(ctx, *file, listener)
	}
	stop()
	if err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run(ctx context.Context, file string, listener net.Listener) error {
	service, err := starter.New(starter.WithFile(file))
	if err != nil {
		return err
	}
	defer service.Close()
	service.Schedule("report", simba.Every(time.Hour), report)
	service.SchedulePartitions("billing", 4, simba.FixedDelay(time.Minute), bill)

	mux := http.NewServeMux()
	mux.Handle("/", simbahttp.Handler(service.Client()))
	if service.MetricsEnabled() {
		registry := prometheus.NewRegistry()
		registry.MustRegister(simbaprom.New(service.Client()))
		mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	}
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer server.Close()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return service.Run(ctx)
}

func report(ctx context.Context, t *simba.Term) error {
	tick, _ := simba.TickFrom(ctx)
	slog.Info("writing the report", "tick", tick.Time, "token", t.Token())
	return nil
}

func bill(_ context.Context, t *simba.Term, partition int) error {
	slog.Info("billing", "partition", partition, "token", t.Token())
	return nil
}
