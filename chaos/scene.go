package main

import (
	"context"
	"errors"
	"time"
)

// scene is what a fault can reach.
type scene struct {
	*run
	victim *node
	// hold waits for as long as the plan wants the fault to last.
	hold func()
}

func (r *run) sceneOf(ctx context.Context, b blow) scene {
	return scene{r, r.nodes[b.victim], func() { sleep(ctx, b.hold) }}
}

// moveTo gives the store's addresses to other servers.
func (s scene) moveTo(addrs ...string) {
	s.servers.addrs = addrs
	for _, n := range s.nodes {
		for i, link := range n.links {
			link.Retarget(addrs[i])
		}
	}
}

// amongSurvivors runs a fault that leaves no trace in the store. A process that has
// never seen the store cannot tell that from a first use, so no worker is between
// its start and its first session from the fault until a survivor has marked the store.
func (s scene) amongSurvivors(ctx context.Context, erase func() error) error {
	s.newcomers.Lock()
	defer s.newcomers.Unlock()
	began := time.Now().Truncate(time.Millisecond)
	if err := erase(); err != nil {
		return err
	}
	return persist(ctx, "see a worker mark the store", func(ctx context.Context) error {
		listed, err := s.servers.list(ctx)
		if err == nil && listed.Recovery.At.Before(began) {
			err = errors.New("it shows no recovery since the fault")
		}
		return err
	})
}
