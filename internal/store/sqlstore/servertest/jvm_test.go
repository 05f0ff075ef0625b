package servertest

import (
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

// The waiter's own polls are hours apart, so only the brisk ones can find the name free.
func TestAReleaseThatIsNotAnnouncedIsFound(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		open(t, store).win("job") // with no metadata, as on the JVM
		waiter := newClient(t, store, simba.WithLeaseDuration(24*time.Hour))
		own := must(waiter.Lock("own").Acquire(limited(t)))(t)
		defer own.Close()
		holders := must(store.Holders(limited(t), backend.HoldersRequest{Names: []string{"job", "own"}}))(t).Holders
		if !holders["job"].Silent || holders["own"].Silent {
			t.Fatalf("the holders are %+v", holders)
		}
		d.exec(d.setExpiry(holders["job"].Session, 24*time.Hour))
		got := inBackground(func() error {
			held, err := waiter.Lock("job").Acquire(t.Context())
			held.Close()
			return err
		})
		_, err := waiter.Lock("job").Acquire(limited(t), simba.MaxWait(200*time.Millisecond))
		expectError(t, err, "job")
		d.exec(`UPDATE simba_lease SET session_id = '' WHERE name = 'job'`)
		check(t, await(t, "the lock", got))
	})
}
