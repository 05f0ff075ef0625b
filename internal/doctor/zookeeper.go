package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/zkconn"
)

type zooKeeperServer struct {
	ensemble *storeconn.ZooKeeper
	Options
}

func (s zooKeeperServer) checks() []probe { return []probe{{"session-timeout", s.sessionTimeout}} }

func (s zooKeeperServer) sessionTimeout(ctx context.Context) Finding {
	conn, err := zkconn.Dial(ctx, s.ensemble.Config, zkconn.Options{SessionTimeout: s.Lease})
	if err != nil {
		return unknown(err, notTried.Fix)
	}
	defer storeconn.HangUp(conn)
	granted := conn.Timeout()
	found := fine("the server grants %v for a lease of %v", granted, s.Lease)
	switch asked := s.Lease.Truncate(time.Millisecond); {
	case granted < asked:
		return Finding{Warn, found.Detail + ", so terms survive only shorter outages",
			fmt.Sprintf("Raise maxSessionTimeout to %d on every server, or shorten the lease.", asked.Milliseconds())}
	case granted > asked:
		return Finding{Warn, found.Detail + ", so failover takes longer",
			fmt.Sprintf("Use a lease of %v, or lower tickTime and with it minSessionTimeout.", granted)}
	}
	return found
}

func (zooKeeperServer) hints() (name, fix string) { return "", "" }

func (zooKeeperServer) grants() string {
	return "Give the auth.credentials that made the root, or grant this identity cdrw on the root and its children."
}

func (s zooKeeperServer) stateNode() string {
	return s.ensemble.Config.RootPath() + "/" + zkconn.State
}

func (s zooKeeperServer) countRecords(ctx context.Context) (int64, string, error) {
	n, err := storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) (int64, error) {
		_, stat, err := conn.Exists(s.stateNode())
		if err != nil {
			return 0, err
		}
		return int64(stat.NumChildren), nil
	})
	return n, "leases leave no record; names with stored state", err
}

func (s zooKeeperServer) forget(ctx context.Context, name string) error {
	const anyVersion = -1
	_, err := storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) (none struct{}, _ error) {
		slot := path.Join(s.stateNode(), name, scratchSlot)
		for _, node := range []string{slot, path.Dir(slot)} {
			if err := conn.Delete(node, anyVersion); err != nil && !errors.Is(err, zk.ErrNoNode) {
				return none, err
			}
		}
		return none, nil
	})
	return err
}
