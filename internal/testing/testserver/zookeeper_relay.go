package testserver

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// A new leader opens its port only as its followers dial it, so they try again for a while.
const leaderPortPatience = time.Second

// relay carries one server's connections to another's port for followers. A plain
// proxy will not do: by accepting and then resetting, it sends a follower that came
// too early back to voting, and the election stalls until the leader gives up.
type relay struct {
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu     sync.Mutex
	healed chan struct{} // nil unless bytes are held back
}

func startRelay(target string) (*relay, error) {
	listener, err := net.Listen("tcp", address(0))
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	r := &relay{listener: listener, stop: stop}
	r.running.Go(func() {
		for {
			follower, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.carry(life, follower, target) })
		}
	})
	return r, nil
}

func (r *relay) carry(life context.Context, follower net.Conn, target string) {
	defer follower.Close()
	leader, err := net.Dial("tcp", target)
	for began := time.Now(); err != nil; leader, err = net.Dial("tcp", target) {
		if time.Since(began) > leaderPortPatience {
			return
		}
		time.Sleep(probeInterval)
	}
	defer leader.Close()
	ctx, hangUp := context.WithCancel(life)
	defer hangUp()
	for from, to := range map[net.Conn]net.Conn{follower: leader, leader: follower} {
		r.running.Go(func() {
			defer hangUp()
			_, _ = io.Copy(to, gatedReader{from, r}) // Either side may end it.
		})
	}
	<-ctx.Done()
}

// gatedReader keeps back what it has read, or the end, while the relay holds.
type gatedReader struct {
	from  io.Reader
	relay *relay
}

func (g gatedReader) Read(p []byte) (int, error) {
	n, err := g.from.Read(p)
	g.relay.mu.Lock()
	healed := g.relay.healed
	g.relay.mu.Unlock()
	if healed != nil {
		<-healed
	}
	return n, err
}

func (r *relay) hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.healed == nil {
		r.healed = make(chan struct{})
	}
}

func (r *relay) heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.healed != nil {
		close(r.healed)
		r.healed = nil
	}
}

func (r *relay) Close() error {
	err := r.listener.Close()
	r.stop()
	r.heal()
	r.running.Wait()
	return err
}
