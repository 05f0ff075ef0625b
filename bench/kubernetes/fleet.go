package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/simba-go/simba/internal/testing/testserver"
)

// fleet is the nodes of one library, which all stand in every election.
type fleet struct {
	nodes   []node
	running errgroup.Group
	stop    context.CancelFunc
	// terms has a channel for each election.
	terms            []chan term
	requests, writes atomic.Int64
}

type term struct {
	began time.Time
	// stop takes the leader out of that election.
	stop context.CancelFunc
}

// startFleet gives a fleet to close even if it fails.
func startFleet(ctx context.Context, o options, cluster *testserver.Kubernetes, lib library) (*fleet, error) {
	f := &fleet{}
	ctx, f.stop = context.WithCancel(ctx)
	if err := cluster.AddNamespace(ctx, lib.namespace, testserver.LeaseVerbs); err != nil {
		return f, err
	}
	for i := range o.nodes {
		n, err := lib.newNode(&rest.Config{
			Host: "https://" + cluster.APIServers[0].Addr(), BearerToken: testserver.KubernetesAppToken,
			TLSClientConfig: rest.TLSClientConfig{CAFile: cluster.CAFile()},
			WrapTransport:   func(next http.RoundTripper) http.RoundTripper { return counter{f, next} },
		}, lib.namespace, fmt.Sprint("node-", i))
		if err != nil {
			return f, err
		}
		f.nodes = append(f.nodes, n)
	}
	for i := range o.elections {
		terms := make(chan term, 64)
		f.terms = append(f.terms, terms)
		for _, n := range f.nodes {
			ctx, stop := context.WithCancel(ctx)
			f.running.Go(func() error {
				defer stop()
				return n.stand(ctx, fmt.Sprint("job-", i), func() { terms <- term{time.Now(), stop} })
			})
		}
	}
	return f, nil
}

func (f *fleet) nextTerm(ctx context.Context, election int) (term, error) {
	select {
	case next := <-f.terms[election]:
		return next, nil
	case <-ctx.Done():
		return term{}, ctx.Err()
	case <-time.After(2 * time.Minute):
		return term{}, fmt.Errorf("election %d has no leader", election)
	}
}

func (f *fleet) close() error {
	f.stop()
	err := f.running.Wait()
	for _, n := range f.nodes {
		err = errors.Join(err, n.close())
	}
	return err
}

type counter struct {
	*fleet
	next http.RoundTripper
}

func (c counter) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.requests.Add(1); req.Method != http.MethodGet {
		c.writes.Add(1)
	}
	return c.next.RoundTrip(req)
}
