package counter_test

import (
	"fmt"
	"net/rpc"
	"slices"
	"testing"

	"github.com/simba-go/simba/chaos/internal/counter"
	"github.com/simba-go/simba/chaos/internal/history"
)

func TestAnIncrementInsideAnother(t *testing.T) {
	for token, want := range map[int64][]string{
		1: {"fenced 1", "counted 2"},
		2: {"counted 2", "counted 2"}, // both write 1, which the checker must notice
		3: {"counted 3", "fenced 2"},
	} {
		events := make(chan history.Event, 4)
		listener, err := counter.Serve(func(e history.Event) { events <- e }, func(history.Event) int { return 0 })
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		client, err := rpc.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		increment := func(token int64, between func()) {
			if err := counter.Increment(client, history.Event{Name: "a", Token: token}, between); err != nil {
				t.Fatal(err)
			}
		}
		increment(2, func() { increment(token, func() {}) })
		close(events)
		var got []string
		for e := range events {
			got = append(got, fmt.Sprint(e.Kind, " ", e.Token))
			if e.Kind == history.Counted && e.Value != 1 {
				t.Errorf("token %d wrote %d, want 1", e.Token, e.Value)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("token %d inside token 2: got %q, want %q", token, got, want)
		}
	}
}
