package simbatest_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/simbatest"
)

// counter is a fake of a number in a database.
type counter struct {
	fenced bool

	mu            sync.Mutex
	value, writes int
	highest       int64
}

var errStale = errors.New("stale token")

// access runs do unless the token is stale. Reads raise the fence too: otherwise
// a late write could land between a new leader's read and its first write.
func (c *counter) access(ctx context.Context, token int64, do func()) error {
	if err := simbatest.Gate(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fenced && token < c.highest {
		return errStale
	}
	c.highest = max(c.highest, token)
	do()
	return nil
}

// increment looks safe, for it checks its term just before it writes.
func (c *counter) increment(ctx context.Context, t *simba.Term) error {
	var read int
	if err := c.access(ctx, t.Token(), func() { read = c.value }); err != nil {
		return err
	}
	time.Sleep(time.Second)
	if err := t.EnsureValid(0); err != nil {
		return err
	}
	return c.access(ctx, t.Token(), func() { c.value, c.writes = read+1, c.writes+1 })
}

func (c *counter) scenario() simbatest.Scenario {
	return simbatest.Scenario{
		Program: func(ctx context.Context, client *simba.Client) error {
			return client.Election("counter").Schedule(ctx, simba.FixedDelay(time.Second), c.increment)
		},
		Invariant: func() error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.value != c.writes {
				return fmt.Errorf("the counter is %d after %d increments", c.value, c.writes)
			}
			return nil
		},
		Finally: func() error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.writes == 0 {
				return errors.New("nothing was counted")
			}
			return nil
		},
	}
}

func TestUnfencedCounterLosesIncrements(t *testing.T) {
	simbatest.Simulate(t, func(*testing.T) simbatest.Scenario {
		return (&counter{fenced: false}).scenario()
	}, simbatest.ExpectViolation())
}

func TestFencedCounterIsExact(t *testing.T) {
	simbatest.Simulate(t, func(*testing.T) simbatest.Scenario {
		return (&counter{fenced: true}).scenario()
	})
}

func TestFailover(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		a, b := c.Start("a", runReport), c.Start("b", runReport)
		a.Crash()
		c.Advance(16 * time.Second)
		if leader := c.Leader("report"); leader != b {
			t.Fatalf("%v leads, want b", leader)
		}
	})
}

func runReport(ctx context.Context, client *simba.Client) error {
	return client.Election("report").Run(ctx, func(context.Context, *simba.Term) error { return nil })
}

func ExampleRun() {
	_ = func(t *testing.T) { // a test function
		simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
			a, b := c.Start("a", runReport), c.Start("b", runReport)
			a.Cut()
			if leader := c.AwaitLeader("report", a); leader != b {
				t.Fatalf("%v leads, want b", leader)
			}
		})
	}
}

// registers is a fenced store in memory.
type registers struct {
	mu     sync.Mutex
	values map[string]register
}

type register struct {
	value string
	token int64
}

func (r *registers) Write(_ context.Context, key string, token int64, value string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if token < r.values[key].token {
		return false, nil
	}
	r.values[key] = register{value, token}
	return true, nil
}

func (r *registers) Read(_ context.Context, key string) (string, int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.values[key].value, r.values[key].token, nil
}

func ExampleCheckFencing() {
	store := &registers{values: map[string]register{}}
	fmt.Println(simbatest.CheckFencing(context.Background(), store))
	// Output: <nil>
}
