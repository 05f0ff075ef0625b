package main

import (
	"context"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
)

// The replacements of a worker by one of another release.
const upgrade, rollback = "upgrade", "rollback"

// roll takes a fleet that began on the first release to this one and back, a worker
// at a time. There is a storm before and after each step.
func (r *run) roll(ctx context.Context, plan *planner) error {
	storm := r.duration / time.Duration(2*len(r.nodes)+1)
	if recovered, err := r.storms(ctx, plan, storm); !recovered || err != nil {
		return err
	}
	for _, step := range []string{upgrade, rollback} {
		for _, n := range r.nodes {
			began := history.Now()
			n.terminate(ctx)
			n.isOlder = step == rollback
			if err := n.start(ctx); err != nil {
				return err
			}
			r.record(history.Event{Kind: history.Fault, Text: step, Worker: n.config.Name, Since: began, At: history.Now()})
			if recovered, err := r.storms(ctx, plan, storm); !recovered || err != nil {
				return err
			}
		}
	}
	return nil
}

// olderConfig is a worker's configuration as the first release's harness has it.
type olderConfig struct {
	Name    string
	Life    int
	Lease   time.Duration
	Store   struct{ URL string }
	Counter string
}

func (n *node) olderConfig() olderConfig {
	config := olderConfig{Name: n.config.Name, Life: n.config.Life, Lease: n.config.Lease, Counter: n.config.Counter}
	config.Store.URL = n.config.Store
	return config
}
