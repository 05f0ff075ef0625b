package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/chaos/internal/history"
)

// Resized is a group whose count of partitions the workers keep changing, each in its own time.
const Resized = "keys"

var (
	counts = []int{2, 3}
	// ResizedNames are all its partitions.
	ResizedNames = numbered(Resized+".", 3)
)

// resize follows the host's clock with a lag of its own, as in a rolling deploy.
func (w *worker) resize(ctx context.Context) error {
	for period := 4 * w.Lease; ctx.Err() == nil; {
		now := history.Now()
		count := counts[int(now/period)%len(counts)]
		deployed, cancel := context.WithTimeout(ctx, period-now%period+rand.N(w.Lease))
		err := w.client.Group(Resized, count).Run(deployed, func(ctx context.Context, t *simba.Term, _ int) error {
			tenure := w.begin(t)
			tenure.partitions = count
			tenure.work(ctx)
			return nil
		})
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// operate does as an operator would, in the midst of the faults.
func (w *worker) operate(ctx context.Context) error {
	for sleep(ctx, rand.N(4*w.Lease)) {
		limited, cancel := context.WithTimeout(ctx, 2*w.Lease)
		if rand.N(3) == 0 {
			tolerateRefusal(w.drain(limited))
		} else {
			tolerateRefusal(w.handOver(limited))
		}
		cancel()
		// An earlier life, or a restore, may have left the host drained too.
		limited, cancel = context.WithTimeout(ctx, w.Lease)
		tolerateRefusal(w.client.Undrain(limited, w.Name))
		cancel()
	}
	return nil
}

func (w *worker) handOver(ctx context.Context) error {
	name, host := elections[rand.N(len(elections))], fmt.Sprint("w", 1+rand.N(w.Workers))
	holder, err := w.client.Election(name).Handover(ctx, simba.ToHost(host))
	if err == nil && holder.Metadata["host"] == host {
		w.print(history.Event{Kind: history.Moved, Name: name, Text: history.Handover})
	}
	return err
}

// drain counts only if the worker had something, and has nothing afterwards.
func (w *worker) drain(ctx context.Context) error {
	had := w.leads()
	_, err := w.client.Drain(ctx, w.Name, simba.WaitUntilMoved())
	if err == nil && had && !w.leads() {
		w.print(history.Event{Kind: history.Moved, Text: history.Drain})
	}
	return err
}

func (w *worker) leads() (leads bool) {
	s := w.client.Snapshot()
	for _, e := range s.Elections {
		leads = leads || e.Token != 0
	}
	for _, g := range s.Groups {
		leads = leads || len(g.Held) > 0
	}
	return leads
}

// tolerateRefusal allows for a name that is between two leaders, and for a table that is being restored.
func tolerateRefusal(err error) {
	if !errors.Is(err, simba.ErrNoStandby) && !errors.Is(err, simba.ErrNotObeyed) && !errors.Is(err, errors.ErrUnsupported) {
		tolerate(err)
	}
}
