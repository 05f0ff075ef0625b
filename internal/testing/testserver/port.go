package testserver

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// Host is the address on which every server listens.
const Host = "127.0.0.1"

// Systems give out no port of this range by themselves, so no outgoing
// connection takes a server's port while the server is down.
const firstPort, portCount = 10000, 6000

// reservePort finds a free TCP port. Until it is closed, the claim holds the UDP
// port of that number, which keeps other users of this package, in any process,
// from choosing it too.
func reservePort() (port int, claim io.Closer, err error) {
	for range 100 {
		port = firstPort + rand.N(portCount)
		if claim, err = net.ListenPacket("udp", address(port)); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = net.Listen("tcp", address(port)); err == nil {
			return port, claim, trial.Close()
		}
		claim.Close()
	}
	return 0, nil, fmt.Errorf("no free port: %w", err)
}

func address(port int) string { return net.JoinHostPort(Host, strconv.Itoa(port)) }
