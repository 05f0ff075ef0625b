package zkconn

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/go-zookeeper/zk"
)

// The requests that can set a watch are their length, an id, an operation, the
// path's length, the path, and one byte that asks for the watch.
const (
	operationOffset = 8
	pathOffset      = 16

	opExists      = 3
	opGetData     = 4
	opGetChildren = 12
)

// watchRequests turns plain reads into watching ones on their way out. The
// driver's own watches cannot be dropped, add a channel each time, and are set
// again after a reconnect by code that races with the replies. These go to
// [Options.OnChange] alone, the server keeps one per path, and they end with the link.
type watchRequests struct {
	mu      sync.Mutex
	pending map[watchRequest]int
}

type watchRequest struct {
	operation uint32
	path      string
}

func (w *watchRequests) add(request watchRequest, delta int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending == nil {
		w.pending = map[watchRequest]int{}
	}
	if w.pending[request] += delta; w.pending[request] == 0 {
		delete(w.pending, request)
	}
}

func (w *watchRequests) expect(operation uint32, path string) (done func()) {
	request := watchRequest{operation, path}
	w.add(request, 1)
	return func() { w.add(request, -1) }
}

// mark takes one whole request, which is how the driver writes.
func (w *watchRequests) mark(request []byte) []byte {
	flag := len(request) - 1
	if flag <= pathOffset {
		return request
	}
	operation := binary.BigEndian.Uint32(request[operationOffset:])
	if operation != opExists && operation != opGetData && operation != opGetChildren {
		return request
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending[watchRequest{operation, string(request[pathOffset:flag])}] == 0 {
		return request
	}
	request = bytes.Clone(request)
	request[flag] = 1
	return request
}

// WatchNode reads a node and watches for its change or deletion. It sets no watch
// if it fails, as it does with [zk.ErrNoNode].
func (c *Conn) WatchNode(path string) (*zk.Stat, error) {
	defer c.watches.expect(opGetData, path)()
	_, stat, err := c.Get(path)
	return stat, err
}

// WatchExistence watches for a node's change or deletion, or for its creation.
func (c *Conn) WatchExistence(path string) (exists bool, err error) {
	defer c.watches.expect(opExists, path)()
	exists, _, err = c.Exists(path)
	return exists, err
}

// WatchChildren lists a node's children, and watches for their change or its deletion. It
// sets no watch if it fails, as it does with [zk.ErrNoNode].
func (c *Conn) WatchChildren(path string) ([]string, error) {
	defer c.watches.expect(opGetChildren, path)()
	children, _, err := c.Children(path)
	return children, err
}
