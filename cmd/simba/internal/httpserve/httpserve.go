// Package httpserve makes the command's HTTP servers, so that none lacks a
// timeout.
package httpserve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	readTimeout  = 10 * time.Second
	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute // longer than the usual interval between scrapes
	drainTimeout = time.Second

	maxHeaderBytes = 64 << 10
)

// Server is an address that is bound, and waits to be served.
type Server struct {
	listener net.Listener
}

// Listen binds a TCP address, such as "127.0.0.1:8080" or ":8080". The caller
// must call Serve or Close.
func Listen(ctx context.Context, address string) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &Server{listener: listener}, nil
}

// Addr is the address that was bound, with the port that ":0" was given.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close frees the address. It does no harm after Serve.
func (s *Server) Close() { _ = s.listener.Close() }

// Serve answers requests until ctx ends. It then gives those under way a
// second to finish, closes every connection and returns nil. It returns an
// error only if it can accept no more connections.
func (s *Server) Serve(ctx context.Context, handler http.Handler, log *slog.Logger) error {
	server := newServer(handler, log)
	defer func() { _ = server.Close() }()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = server.Shutdown(drain) // Close ends whatever outlasts it
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: readTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
