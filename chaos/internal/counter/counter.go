// Package counter is the resource that workers guard with their terms: one fenced
// counter for each name. It lives in the harness, so no fault of the store touches it.
//
// An increment is a read and then a write. It is exact only as long as the fence
// keeps two terms from interleaving, which needs their tokens to differ.
package counter

import (
	"net"
	"net/rpc"
	"sync"

	"github.com/simba-go/simba/chaos/internal/history"
)

// Reply is the answer to a read or a write.
type Reply struct {
	Accepted bool
	Value    int64
}

// Counters serves the calls. A request is an event that names its term.
type Counters struct {
	record func(history.Event)
	eraOf  func(history.Event) int

	mu             sync.Mutex
	fences, values map[history.Sequence]int64
}

// Serve listens on loopback until the listener is closed, and records every write
// and every refusal in the order in which they take effect. Each era has its own counters.
func Serve(record func(history.Event), eraOf func(history.Event) int) (net.Listener, error) {
	server := rpc.NewServer()
	if err := server.Register(&Counters{record: record, eraOf: eraOf, fences: map[history.Sequence]int64{}, values: map[history.Sequence]int64{}}); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go server.ServeConn(conn)
		}
	}()
	return listener, nil
}

// Read raises the fence too, or an earlier term could write behind the reader's back.
func (c *Counters) Read(request history.Event, reply *Reply) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	request.Era = c.eraOf(request)
	*reply = Reply{Accepted: c.admit(request), Value: c.values[request.Sequence()]}
	return nil
}

// Write sets the counter to whatever value it is given.
func (c *Counters) Write(request history.Event, reply *Reply) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	request.Era = c.eraOf(request)
	if reply.Accepted = c.admit(request); reply.Accepted {
		c.values[request.Sequence()] = request.Value
		c.note(history.Counted, request)
	}
	return nil
}

func (c *Counters) admit(request history.Event) bool {
	if request.Token < c.fences[request.Sequence()] {
		c.note(history.Fenced, request)
		return false
	}
	c.fences[request.Sequence()] = request.Token
	return true
}

func (c *Counters) note(kind history.Kind, e history.Event) {
	e.Kind, e.At = kind, history.Now()
	c.record(e)
}

// Increment reads the counter, calls between, and writes the next value. A refusal
// is no error.
func Increment(client *rpc.Client, term history.Event, between func()) error {
	var reply Reply
	if err := client.Call("Counters.Read", term, &reply); err != nil || !reply.Accepted {
		return err
	}
	between()
	term.Value = reply.Value + 1
	return client.Call("Counters.Write", term, new(Reply))
}
