package simbatest_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/simbatest"
)

func TestSimulatedFaultsKeepExclusionAndEnd(t *testing.T) {
	simbatest.Simulate(t, func(*testing.T) simbatest.Scenario {
		var (
			mu    sync.Mutex
			terms []*simba.Term
		)
		valid := func(least int) func() error {
			return func() error {
				mu.Lock()
				defer mu.Unlock()
				terms = slices.DeleteFunc(terms, func(t *simba.Term) bool { return !t.Valid() })
				if len(terms) < least || len(terms) > 1 {
					return fmt.Errorf("%d terms are valid", len(terms))
				}
				return nil
			}
		}
		return simbatest.Scenario{Invariant: valid(0), Finally: valid(1), Program: elect(func(_ context.Context, t *simba.Term) error {
			mu.Lock()
			defer mu.Unlock()
			terms = append(terms, t)
			return nil
		})}
	}, nil, simbatest.WithNodes(4), simbatest.WithDuration(time.Minute), simbatest.WithClientOptions(simba.WithLeaseDuration(3*time.Second)))
}
