package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
	"github.com/simba-go/simba/internal/store/zkconn"
)

type zooKeeperServer struct {
	anyServer
	ensemble *storeconn.ZooKeeper
	Options
}

func (s zooKeeperServer) checks() []Probe { return []Probe{{"session-timeout", s.sessionTimeout}} }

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

func (zooKeeperServer) grants() string {
	return "Create leases, guards, groups, queues, sessions and state below the root, and grant this identity cdrw on them. Or give the auth.credentials that made them."
}

func (s zooKeeperServer) stateNode() string {
	return s.ensemble.Config.RootPath() + "/" + zkconn.State
}

func (s zooKeeperServer) records(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, s.StepTimeout)
	defer cancel()
	n, err := storeconn.Do(ctx, s.ensemble, func(conn *zkconn.Conn) (int64, error) {
		_, stat, err := conn.Exists(s.stateNode())
		if err != nil {
			return 0, err
		}
		return int64(stat.NumChildren), nil
	})
	return judgeRecords(s, "leases leave no record; names with stored state", n, err)
}

func (s zooKeeperServer) mendStamp(name string, _ int64) string {
	return fmt.Sprintf(`ZooKeeper's tokens cannot be raised. Make "1 0" the first line of each node below %q, and reset the highest token that fenced resources remember.`,
		s.stateNode()+"/"+name)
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
