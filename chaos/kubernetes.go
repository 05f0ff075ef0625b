package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const (
	leaseNamespace = "chaos"
	etcdCopy       = "copy"
)

// controlPlane is two API servers on one etcd. Half of the workers use each.
type controlPlane struct {
	*testserver.Kubernetes
	urls, faults atomic.Int64
}

func startKubernetes(ctx context.Context, _ func(history.Event)) (*store, error) {
	servers, err := testserver.StartKubernetes(ctx, 2)
	if err != nil {
		return nil, err
	}
	if err := servers.AddNamespace(ctx, leaseNamespace, testserver.LeaseVerbs); err != nil {
		return nil, errors.Join(err, servers.Close())
	}
	p := &controlPlane{Kubernetes: servers}
	return &store{
		addrs: addrsOf(p.APIServers...),
		url: func(addrs []string) string {
			url, _ := p.URL(addrs[p.urls.Add(1)%2], leaseNamespace, testserver.KubernetesAppToken) // Opening it says what is wrong.
			return url
		},
		faults: []fault{
			storeFault("API server freeze", func(_ context.Context, s scene) error { return freeze(s.hold, p.next()) }),
			storeFault("API server kill", func(ctx context.Context, s scene) error { return crash(ctx, s.hold, p.next()) }),
			storeFault("etcd freeze", func(_ context.Context, s scene) error { return freeze(s.hold, p.Etcd) }),
			storeFault("etcd kill", func(ctx context.Context, s scene) error { return crash(ctx, s.hold, p.Etcd) }),
			lossyFault("Leases deleted", awaitLeadersWrites, p.deleteLeases),
			lossyFault("etcd restored", p.copyEtcd, p.restoreEtcd),
		},
		close: p.Close,
	}, nil
}

func (p *controlPlane) next() *testserver.Server { return p.APIServers[p.faults.Add(1)%2] }

// awaitLeadersWrites stands in for [awaitWrites]: workers give up on a rare lock sooner than an API server
// grants a new name. What leaders wrote stays lost until it is counted, since both losses end every term.
func awaitLeadersWrites(ctx context.Context, s scene) error { return s.awaitWritesTo(ctx, worker.Led) }

func (p *controlPlane) deleteLeases(ctx context.Context, s scene) error {
	return s.amongSurvivors(ctx, func() error {
		return persist(ctx, "delete the Leases", func(ctx context.Context) error {
			_, err := p.Admin(ctx, http.MethodDelete, testserver.LeasesPath(leaseNamespace), "")
			return err
		})
	})
}

func (p *controlPlane) copyEtcd(ctx context.Context, s scene) (err error) {
	copyData := func() {
		err = errors.Join(os.RemoveAll(p.Etcd.Path(etcdCopy)), os.CopyFS(p.Etcd.Path(etcdCopy), os.DirFS(p.Etcd.Path(testserver.EtcdData))))
	}
	if frozen := freeze(copyData, p.Etcd); frozen != nil || err != nil {
		return errors.Join(frozen, err)
	}
	s.hold()
	if err := p.awaitNewMarkers(ctx); err != nil {
		return err
	}
	return awaitLeadersWrites(ctx, s)
}

// awaitNewMarkers lets the copy grow old enough to be told from the present. After a restart that ends every
// session, only a marker that has gone back shows a restore. One write would not do: a worker that missed it could repeat it.
func (p *controlPlane) awaitNewMarkers(ctx context.Context) error {
	const writes = 2
	seen := map[string]bool{}
	return persist(ctx, "see the marker rewritten", func(ctx context.Context) error {
		body, err := p.Admin(ctx, http.MethodGet, testserver.LeasesPath(leaseNamespace)+"/simba--marker", "")
		if err != nil {
			return err
		}
		if seen[string(body)] = true; len(seen) <= writes {
			return errors.New("it stays as it is")
		}
		return nil
	})
}

// restoreEtcd restarts the API servers, as Kubernetes demands, and lets revisions repeat, which it advises against.
func (p *controlPlane) restoreEtcd(ctx context.Context, s scene) error {
	return s.amongSurvivors(ctx, func() (err error) {
		for _, server := range append(slices.Clone(p.APIServers), p.Etcd) {
			err = errors.Join(err, server.Kill())
		}
		data := p.Etcd.Path(testserver.EtcdData)
		if err = errors.Join(err, os.RemoveAll(data), os.Rename(p.Etcd.Path(etcdCopy), data), p.Etcd.Restart(ctx)); err != nil {
			return err
		}
		errs := make([]error, len(p.APIServers))
		var restarts sync.WaitGroup
		for i, server := range p.APIServers {
			restarts.Go(func() { errs[i] = server.Restart(ctx) })
		}
		restarts.Wait()
		return errors.Join(errs...)
	})
}
