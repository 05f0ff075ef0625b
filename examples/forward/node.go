package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

const (
	partitions = 16
	// forwardedHeader keeps two nodes whose views differ from passing a request to and fro.
	forwardedHeader = "X-Forwarded-To-Owner"
)

// node is one replica. The others find its address in its metadata.
type node struct {
	name, address string
	client        *simba.Client
	accounts      *simba.Group
	server        *http.Server
}

func startNode(store backend.Backend, name string) (*node, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	n := &node{name: name, address: listener.Addr().String()}
	n.client, err = simba.New(store, simba.WithMetadata(map[string]string{"address": n.address}), simba.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	n.accounts = n.client.Group("accounts", partitions)
	mux := http.NewServeMux()
	mux.HandleFunc("/accounts/{account}", n.route)
	n.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go n.server.Serve(listener) //nolint:errcheck // it ends with stop
	// Work that returns nil keeps its partition.
	go n.accounts.Run(context.Background(), func(context.Context, *simba.Term, int) error { return nil }) //nolint:errcheck // likewise
	return n, nil
}

// stop answers the requests in progress before it gives its partitions up.
func (n *node) stop() error {
	return errors.Join(n.server.Shutdown(context.Background()), n.client.Close())
}

func (n *node) route(w http.ResponseWriter, r *http.Request) {
	account := r.PathValue("account")
	// Only a term says what is held. A real handler gives its token to whatever it writes to.
	if t, owned := n.accounts.Term(n.accounts.PartitionOf(account)); owned {
		fmt.Fprintf(w, "%s is with %s, under token %d of %s", account, n.name, t.Token(), t.Name())
		return
	}
	owner, held, err := n.accounts.OwnerOf(r.Context(), account)
	if err != nil || !held || owner.Self || r.Header.Get(forwardedHeader) != "" {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "The account is changing hands.", http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(&url.URL{Scheme: "http", Host: owner.Metadata["address"]})
		p.Out.Header.Set(forwardedHeader, "1")
	}}
	proxy.ServeHTTP(w, r)
}
