package sqlstore

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

func turnsIn(capacity int) *turns { return &turns{limit: func() places { return placesIn(capacity) }} }

// order queues statements behind one that has the only place, and says in what order they run.
func order(t *testing.T, arrivals ...Priority) (ran []Priority) {
	synctest.Test(t, func(t *testing.T) {
		turns := &turns{limit: func() places { return onePlace }}
		turns.ask(Ordinary)
		for _, p := range arrivals {
			go func() {
				if err := turns.take(t.Context(), p); err == nil {
					ran = append(ran, p)
					turns.end(p)
				}
			}()
			synctest.Wait()
		}
		turns.end(Ordinary)
		synctest.Wait()
	})
	return ran
}

func TestKeepAlivesGoFirstAndStateLast(t *testing.T) {
	got := order(t, forState, forState, Ordinary, forKeepAlive, Ordinary)
	if want := []Priority{forKeepAlive, Ordinary, Ordinary, forState, forState}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
}

func TestStateIsNotOvertakenForEver(t *testing.T) {
	got := order(t, append(slices.Repeat([]Priority{Ordinary}, 3*mostOvertaking), forState)...)
	if at := slices.Index(got, forState); at != mostOvertaking {
		t.Errorf("%d statements went before the one about state, want %d", at, mostOvertaking)
	}
}

func TestEachPriorityLeavesRoomForThoseAbove(t *testing.T) {
	for capacity, want := range map[int][3]int{1: {1, 0, 20}, 2: {1, 0, 20}, 3: {1, 1, 20}, 8: {6, 1, 20}, 0: {20, 20, 20}} {
		var got [3]int
		turns := turnsIn(capacity)
		for i, p := range []Priority{forState, Ordinary, forKeepAlive} {
			for range 20 {
				if turns.ask(p) == nil {
					got[i]++
				}
			}
		}
		if got != want {
			t.Errorf("with %d connections, state, ordinary and keep-alive statements got %v turns, want %v", capacity, got, want)
		}
	}
}

func TestWaiterThatGivesUpTakesNoPlace(t *testing.T) {
	turns := turnsIn(2)
	turns.ask(Ordinary)
	if err := turns.take(ended, Ordinary); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	late := turns.ask(Ordinary)
	turns.end(Ordinary)
	turns.withdraw(Ordinary, late)
	if turns.ask(Ordinary) != nil {
		t.Error("the place is still taken")
	}
}

func TestIdlerGivesWayToAnyStatement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, woken := &turns{limit: func() places { return onePlace }}, false
		go func() {
			_ = turns.idle(t.Context(), func(unwanted context.Context) error {
				<-unwanted.Done()
				woken = true
				return nil
			})
		}()
		synctest.Wait()
		if err := turns.take(t.Context(), forState); err != nil || !woken {
			t.Errorf("got %v, and the idler has returned: %t", err, woken)
		}
	})
}
