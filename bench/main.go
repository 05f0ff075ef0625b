// Command bench measures Simba beside other lock libraries. It starts the
// servers, runs the libraries in turns with each trial in a fresh process, and
// prints medians, ranges and ratios as Markdown. docs/performance.md gives the
// method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

// run is one invocation's settings, and the store being measured.
type run struct {
	trials   int
	duration time.Duration
	long     time.Duration
	quick    bool
	only     string
	// earlier is this program as built at another commit.
	earlier string
	store   *server
	chart   []chartRow
}

type suite struct {
	name    string
	measure func(*run, context.Context) error
}

var suites = []suite{
	{"cycles", (*run).cycles},
	{"fresh", (*run).freshNames},
	{"delay", (*run).delayed},
	{"contention", (*run).contention},
	{"queue", (*run).queue},
	{"idle", (*run).idle},
	{"failover", (*run).failover},
	{"command", (*run).command},
	{"scale", (*run).scale},
	{"busy", (*run).busy},
	{"jobs", (*run).jobs},
	{"names", (*run).oneOffNames},
	{"million", (*run).millionRows},
}

func main() {
	log.SetFlags(0)
	logging.Disable() // go-redis would report each dial of a client that a trial has killed
	var r run
	flag.IntVar(&r.trials, "trials", 7, "trials of each measurement")
	flag.DurationVar(&r.duration, "duration", time.Second, "length of one trial")
	flag.DurationVar(&r.long, "long", time.Minute, "length of a trial on a million rows")
	flag.BoolVar(&r.quick, "quick", false, "run everything for a moment and at a small size, to see that it works")
	flag.StringVar(&r.only, "libraries", "", "measure only these libraries, with commas between")
	flag.StringVar(&r.earlier, "earlier", "", "compare the cycles suite with this `program`, built at another commit, and not with the peers")
	storeNames := flag.String("stores", "redis,postgres,mariadb,zookeeper,etcd,sqlite", "stores to start, with commas between; there is also mysql")
	suiteNames := flag.String("suites", "", "suites to run, with commas between: cycles, fresh, delay, contention, queue, idle, failover, command, scale, busy, jobs, names, million (default all)")
	chart := flag.String("chart", "", "write the ratios of the cycles suite to this SVG file")
	child := flag.String("trial", "", "run one trial, given as JSON")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *child != "" {
		err = serveTrial(ctx, *child)
	} else if err = r.all(ctx, strings.Split(*storeNames, ","), *suiteNames); err == nil && *chart != "" {
		err = os.WriteFile(*chart, drawChart(r.chart), 0o644)
	}
	if stop(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (r *run) all(ctx context.Context, stores []string, suiteNames string) error {
	chosen := suites
	if suiteNames != "" {
		chosen = nil
		for name := range strings.SplitSeq(suiteNames, ",") {
			i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
			if i < 0 {
				return fmt.Errorf("there is no suite %q", name)
			}
			chosen = append(chosen, suites[i])
		}
	}
	if r.trials < 1 {
		return fmt.Errorf("-trials %d: must be at least 1", r.trials)
	}
	if r.quick {
		r.trials, r.duration, r.long = 1, 30*time.Millisecond, 30*time.Millisecond
	}
	for _, name := range stores {
		if err := r.onStore(ctx, name, chosen); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (r *run) onStore(ctx context.Context, name string, chosen []suite) (err error) {
	if r.store, err = startServer(ctx, name); err != nil {
		return err
	}
	defer r.store.close()
	fmt.Printf("\n## %s\n", name)
	for _, s := range chosen {
		if err := s.measure(r, ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// size shrinks a count for a quick run.
func (r *run) size(full int) int {
	if r.quick {
		return max(full/100, 4)
	}
	return full
}
