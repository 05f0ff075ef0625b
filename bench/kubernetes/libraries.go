package main

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/kubernetes"
)

// node is one process's use of a library.
type node struct {
	// stand runs in an election until the context ends, and then gives the leadership up.
	stand func(ctx context.Context, election string, elected func()) error
	close func() error
}

type library struct {
	name, namespace string
	newNode         func(config *rest.Config, namespace, identity string) (node, error)
}

var libraries = []library{{"Simba", "simba", newSimbaNode}, {"client-go", "client-go", newClientGoNode}}

func newSimbaNode(config *rest.Config, namespace, _ string) (node, error) {
	client, err := simba.New(kubernetes.New(config, namespace))
	if err != nil {
		return node{}, err
	}
	return node{close: client.Close, stand: func(ctx context.Context, election string, elected func()) error {
		return client.Election(election).Run(ctx, func(ctx context.Context, _ *simba.Term) error {
			elected()
			<-ctx.Done()
			return nil
		})
	}}, nil
}

// newClientGoNode has the timings of Kubernetes' own controllers, whose lease is Simba's default too.
func newClientGoNode(config *rest.Config, namespace, identity string) (node, error) {
	config.QPS = -1 // At its default of five a second, the leaders could not renew.
	client, err := coordination.NewForConfig(config)
	return node{close: func() error { return nil }, stand: func(ctx context.Context, election string, elected func()) error {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: election}, Client: client,
				LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { elected() }, OnStoppedLeading: func() {}},
		})
		if err == nil {
			elector.Run(ctx)
		}
		return err
	}}, err
}
