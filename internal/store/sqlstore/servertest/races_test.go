package servertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

func TestTakeoverYieldsToAKeepAliveThatHasNotCommitted(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		holder, rival := open(t, d.store()), open(t, d.store())
		holder.win("job")
		d.expire(holder)
		keepAlive := d.begin(d.setExpiry(holder.ID(), longLease))
		rival.expect("job", backend.Busy, 0)
		check(t, keepAlive.Commit())
		rival.expect("job", backend.Held, 0)
	})
}

func TestTakeoverYieldsToAKeepAliveThatCommitsAfterItsRead(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		slow, proxy := d.proxied()
		holder, rival := open(t, d.store()), open(t, slow.store())
		holder.win("job")
		d.expire(holder)
		deletion := proxy.HoldNextRequest("DELETE")
		answer := rival.askLater("job")
		await(t, "the takeover", deletion.Caught())
		d.exec(d.setExpiry(holder.ID(), longLease))
		deletion.Deliver()
		if got := await(t, "the answer", answer); got.Outcome != backend.Held {
			t.Errorf("the rival got %+v, want Held", got)
		}
	})
}

// The rival works as a JVM node does: it locks the session's row and leaves it there.
func TestKeepAliveThatWaitedPastItsExpiryFails(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		holder := open(t, d.store())
		holder.win("job")
		row := "FROM simba_session WHERE session_id = '" + holder.ID() + "'"
		d.exec(d.setExpiry(holder.ID(), time.Second))
		takeover := d.begin("SELECT 1 " + row + " FOR UPDATE")
		renewed := inBackground(func() error {
			_, err := holder.KeepAlive(t.Context(), backend.KeepAliveRequest{})
			return err
		})
		eventually(t, "the session expires", func() bool { return d.number("SELECT expires_at - "+d.now()+" "+row) < 0 })
		must(takeover.Exec("UPDATE simba_lease SET session_id = 'rival', token = token + 1 WHERE name = 'job'"))(t)
		check(t, takeover.Commit())
		if err := await(t, "the keep-alive", renewed); !errors.Is(err, backend.ErrSessionExpired) {
			t.Errorf("the keep-alive gave %v, want ErrSessionExpired", err)
		}
	})
}

func TestTakeoverThatBeganBeforeTheHoldersSessionLoses(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		steps := map[string]string{"deletion": "DELETE", "take": pick(d, "rtrim", "(name, session_id, token) IN")}
		for name, text := range steps {
			slow, proxy := d.proxied()
			first, late := open(t, d.store()), open(t, slow.store())
			held := first.win(name)
			d.expire(first)
			step := proxy.HoldNextRequest(text)
			answer := late.askLater(name)
			await(t, "the "+name, step.Caught())
			present := open(t, d.store())
			present.winAfter(held)
			step.Deliver()
			if got := await(t, "the answer", answer); got.Outcome != backend.Held || got.Holder.Session != present.ID() {
				t.Errorf("held at its %s, the late takeover got %+v, want Held by %s", name, got, present.ID())
			}
		}
	})
}

func TestTwentyClientsOnNewNamesHaveOneWinnerEach(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		for _, level := range []string{"read uncommitted", "read committed", "repeatable read", "serializable"} {
			t.Run(level, func(t *testing.T) {
				d := *d
				d.t = t
				contend(t, d.isolated(level), strings.ReplaceAll(level, " ", "-"))
			})
		}
	})
}

// contend has twenty clients, with settings that differ, ask for the same new
// names, alone and in batches of opposite orders.
func contend(t *testing.T, d *database, prefix string) {
	var nodes []node
	for i := range 20 {
		client := d.zoned(i - 10)
		if d.product != postgreSQL {
			client = client.with("autocommit", fmt.Sprint(i/2%2))
			client.clientFoundRows = i%2 == 0
		}
		db := client.connect()
		db.SetMaxOpenConns(1)
		nodes = append(nodes, open(t, client.storeOn(db)))
	}
	for round, size := range []int{1, 1, 1, 12, 12} {
		names := numbered(fmt.Sprint(prefix, "-", round, "-"), size)
		var (
			mu      sync.Mutex
			winners = map[string]int{}
			clients sync.WaitGroup
		)
		for i, n := range nodes {
			pending := slices.Clone(names)
			if i%2 == 0 {
				slices.Reverse(pending)
			}
			clients.Go(func() {
				for ctx := limited(t); len(pending) > 0; {
					res, err := n.Acquire(ctx, backend.AcquireRequest{Names: pending})
					if err != nil {
						t.Error(err)
						return
					}
					var busy []string
					mu.Lock()
					for i, answer := range res.Answers {
						switch {
						case answer.Outcome == backend.Busy:
							busy = append(busy, pending[i])
						case isNewGrant(answer, 0):
							winners[pending[i]]++
						case answer.Outcome != backend.Held || answer.Holder.Remaining > longLease || answer.Holder.Remaining < longLease-2*patience:
							t.Errorf("%s: got %+v", pending[i], answer)
						}
					}
					mu.Unlock()
					pending = busy
				}
			})
		}
		clients.Wait()
		for _, name := range names {
			if winners[name] != 1 {
				t.Errorf("%s has %d winners", name, winners[name])
			}
		}
	}
}
