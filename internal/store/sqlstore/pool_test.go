package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// muteOnce is a server whose greeting can be lost.
type muteOnce struct {
	driver.Connector
	mute atomic.Bool
}

func (c *muteOnce) Connect(ctx context.Context) (driver.Conn, error) {
	if c.mute.Swap(false) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return idleConn{}, nil
}

type idleConn struct{ driver.Conn }

func (idleConn) Close() error { return nil }

func TestAPoolOutlivesAConnectionThatMeetsSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(muteOnce)
		db := OpenOwnPool(server)
		defer db.Close()
		connect := func() (*sql.Conn, error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return db.Conn(ctx)
		}
		var all []*sql.Conn
		for range OwnConnections {
			conn, err := connect()
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, conn)
		}
		// Each connection breaks while a caller waits, so that the pool replaces it in the background.
		server.mute.Store(true)
		for _, conn := range all {
			go connect() //nolint:errcheck // It waits in vain.
			synctest.Wait()
			Discard(conn)
		}
		time.Sleep(time.Minute)
		conn, err := connect()
		if err != nil {
			t.Fatal("a minute later: ", err)
		}
		_ = conn.Close()
	})
}
