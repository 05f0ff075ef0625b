package zkconn

import (
	"errors"

	"github.com/go-zookeeper/zk"
)

// Transact is Multi for a transaction that may create a container, though not as its first
// operation. The driver cannot decode the result of that create, which the servers send only
// if the whole transaction has succeeded. So the results may then end before the container.
func (c *Conn) Transact(ops ...any) ([]zk.MultiResponse, error) {
	results, err := c.Multi(ops...)
	if at := len(results); errors.Is(err, zk.ErrAPIError) && at > 0 && at < len(ops) {
		if create, creates := ops[at].(*zk.CreateRequest); creates && create.Flags == zk.FlagContainer {
			return results, nil
		}
	}
	return results, err
}
