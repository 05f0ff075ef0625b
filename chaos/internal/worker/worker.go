// Package worker is the process under test. It uses Simba as an application would,
// and prints what it sees as a history. It judges nothing.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/simba-go/simba"
	_ "github.com/simba-go/simba/backend/etcd"          // registers its URL schemes
	_ "github.com/simba-go/simba/backend/kubernetes"    // likewise
	_ "github.com/simba-go/simba/backend/mysql"         // likewise
	_ "github.com/simba-go/simba/backend/postgres"      // likewise
	_ "github.com/simba-go/simba/backend/redis/goredis" // likewise
	_ "github.com/simba-go/simba/backend/sqlite"        // likewise
	_ "github.com/simba-go/simba/backend/zookeeper"     // likewise
	"github.com/simba-go/simba/chaos/internal/history"
)

// Variable is the environment variable that holds a worker's [Config], as JSON.
const Variable = "SIMBA_CHAOS_WORKER"

// Config is what the harness tells a worker.
type Config struct {
	// Name stays the same over restarts, which Life counts.
	Name  string
	Life  int
	Lease time.Duration
	// Workers is their number. Their names are their hosts', from "w1" on.
	Workers int
	// Store is a URL that leads through the worker's own proxies.
	Store string
	// Counter is the address of the fenced counters.
	Counter string
	// Rogue makes it carry on under its first term of each name for ever.
	Rogue bool
}

type worker struct {
	Config
	client  *simba.Client
	counter *rpc.Client
	terms   atomic.Int64
	usurped sync.Map // the names that a rogue carries on under

	connected sync.Once
	printing  sync.Mutex
}

// RunIfAsked runs a worker and exits, if this process was started as one. A byte
// on its standard input makes it rest, and SIGTERM makes it close its client.
func RunIfAsked() {
	if config, asked := os.LookupEnv(Variable); asked {
		exitOn(run(config))
		os.Exit(0)
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(config string) (err error) {
	var w worker
	if err := json.Unmarshal([]byte(config), &w.Config); err != nil {
		return err
	}
	if w.counter, err = rpc.Dial("tcp", w.Counter); err != nil {
		return err
	}
	// With no drain timeout, a lease is never released before its work has said so.
	w.client, err = simba.Open(w.Store, simba.WithLeaseDuration(w.Lease), simba.WithDrainTimeout(0), simba.WithListener(w.listen),
		simba.WithMetadata(map[string]string{"host": w.Name}))
	if err != nil {
		return err
	}
	alive, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	working, rest := context.WithCancel(alive)
	go func() {
		_, _ = io.CopyN(io.Discard, os.Stdin, 1)
		rest()
	}()
	w.print(history.Event{Kind: history.Started})

	var jobs sync.WaitGroup
	for _, job := range w.jobs() {
		jobs.Go(func() { exitOn(job(working)) })
	}
	jobs.Wait()
	w.print(history.Event{Kind: history.Resting})
	<-alive.Done()
	return w.client.Close()
}

func (w *worker) listen(e simba.Event) {
	if e.Type == simba.EventSessionOpened {
		w.connected.Do(func() { w.print(history.Event{Kind: history.Connected}) })
	}
}

// print does not buffer: a line that it has returned from survives SIGKILL.
func (w *worker) print(e history.Event) {
	e.Worker = w.Name
	if e.At == 0 {
		e.At = history.Now()
	}
	w.printing.Lock()
	defer w.printing.Unlock()
	exitOn(json.NewEncoder(os.Stdout).Encode(e))
}

// tolerate ends the worker on any error that faults do not explain.
func tolerate(err error) {
	for _, expected := range []error{simba.ErrUnavailable, simba.ErrTermExpired, simba.ErrHeld, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, expected) {
			return
		}
	}
	exitOn(err)
}
