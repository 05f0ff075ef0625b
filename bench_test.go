package simba_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
)

func holdLocks(tb testing.TB, count int) (*simba.Client, []*simba.LockTerm) {
	client, err := simba.New(memory.New(), quiet, simba.WithDrainTimeout(time.Nanosecond))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = client.Close() })
	held := make([]*simba.LockTerm, count)
	for i := range held {
		if held[i], err = client.Lock(fmt.Sprint("held-", i)).Acquire(tb.Context()); err != nil {
			tb.Fatal(err)
		}
	}
	return client, held
}

func TestValidAllocatesNothing(t *testing.T) {
	_, held := holdLocks(t, 1)
	wantEqual(t, "allocations", testing.AllocsPerRun(1000, func() { held[0].Valid() }), 0)
}

func BenchmarkValid(b *testing.B) {
	_, held := holdLocks(b, 1)
	b.ReportAllocs()
	for b.Loop() {
		if !held[0].Valid() {
			b.Fatal("the term ended")
		}
	}
}

func BenchmarkAcquireRelease(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		b.Run(fmt.Sprint("held=", count), func(b *testing.B) {
			client, _ := holdLocks(b, count)
			b.ReportAllocs()
			for b.Loop() {
				held, err := client.Lock("job").Acquire(b.Context())
				if err == nil {
					err = held.Release(b.Context())
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkIdleLock includes the memory store's own record of each lease.
func BenchmarkIdleLock(b *testing.B) {
	const count = 20_000
	for b.Loop() {
		goroutines, heap := runtime.NumGoroutine(), heapInUse()
		client, held := holdLocks(b, count)
		b.ReportMetric(float64(heapInUse()-heap)/count, "B/lock")
		b.ReportMetric(float64(runtime.NumGoroutine()-goroutines)/count, "goroutines/lock")
		runtime.KeepAlive(held)
		_ = client.Close()
	}
}
