package testserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

const jarDir = "/usr/share/java/"

// zooKeeperData is where in its directory a server keeps all that it stores.
const zooKeeperData = "version-2"

// The manifest of Debian's zookeeper.jar leaves out a logger and some of what TLS needs.
var zooKeeperJars = []string{"zookeeper", "slf4j-simple", "netty-codec", "netty-resolver", "netty-transport-native-unix-common"}

// ZooKeeperOptions adjusts a ZooKeeper server. The zero value gives one that
// starts quickly and grants sessions of 200 ms to a minute.
type ZooKeeperOptions struct {
	// Tick is the server's unit of time, by default 100 ms.
	Tick time.Duration
	// MinSession and MaxSession bound the session timeouts that it grants.
	MinSession, MaxSession time.Duration
	// Production makes it as fast as a real server once warm, and as durable: it
	// gets a full heap and compiler, and flushes its log before it answers.
	Production bool
	// MaxBuffer, if set, is the server's jute.maxbuffer.
	MaxBuffer int
	// Epoch, if set, makes a new ensemble begin as if it had had that many leaders. It
	// is the upper half of a transaction id.
	Epoch int
	// KeyFile, if set, makes it serve TLS on Ports[1]. The file holds its key and
	// certificate as PEM. Clients need a certificate that CAFile vouches for.
	KeyFile, CAFile string
}

func (o ZooKeeperOptions) tick() time.Duration { return cmp.Or(o.Tick, 100*time.Millisecond) }

// ZooKeeper is a standalone server.
func ZooKeeper(opts ZooKeeperOptions) Spec { return zooKeeperSpec(opts, 0, "") }

func zooKeeperSpec(opts ZooKeeperOptions, id int, peerSettings string) Spec {
	return Spec{
		Name:       "zookeeper",
		ExtraPorts: 1,
		Prepare: func(_ context.Context, s *Server) error {
			if err := s.WriteFile("myid", fmt.Sprint(id)); err != nil {
				return err
			}
			if err := opts.writeEpoch(s); err != nil {
				return err
			}
			return s.WriteFile("zoo.cfg", opts.settings(s)+peerSettings)
		},
		Command: opts.command,
		Ready: func(ctx context.Context, s *Server) error {
			_, err := ZooKeeperStat(ctx, s, "zk_server_state")
			return err
		},
	}
}

func (o ZooKeeperOptions) writeEpoch(s *Server) error {
	if o.Epoch == 0 {
		return nil
	}
	epoch := fmt.Sprint(o.Epoch)
	return errors.Join(os.Mkdir(s.Path(zooKeeperData), 0o755),
		s.WriteFile(zooKeeperData+"/currentEpoch", epoch), s.WriteFile(zooKeeperData+"/acceptedEpoch", epoch))
}

func (o ZooKeeperOptions) settings(s *Server) string {
	settings := fmt.Sprintf(`dataDir=%s
clientPortAddress=%s
clientPort=%d
tickTime=%d
minSessionTimeout=%d
maxSessionTimeout=%d
maxClientCnxns=0
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=*
`, s.Dir, Host, s.Port, o.tick().Milliseconds(),
		cmp.Or(o.MinSession, 2*o.tick()).Milliseconds(), cmp.Or(o.MaxSession, time.Minute).Milliseconds())
	if !o.Production {
		settings += "forceSync=no\n"
	}
	if o.KeyFile != "" {
		settings += fmt.Sprintf(`serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
secureClientPortAddress=%s
secureClientPort=%d
ssl.keyStore.type=PEM
ssl.keyStore.location=%s
ssl.trustStore.type=PEM
ssl.trustStore.location=%s
`, Host, s.Ports[1], o.KeyFile, o.CAFile)
	}
	return settings
}

func (o ZooKeeperOptions) command(s *Server) ([]string, error) {
	java, err := Program{Name: "java", Debian: "zookeeper"}.Find()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(jarDir + "zookeeper.jar"); err != nil {
		return nil, fmt.Errorf("%w: run scripts/install-servers, which installs Debian's zookeeper: %w", ErrMissing, err)
	}
	command := []string{java, "-Xmx192m", "-XX:TieredStopAtLevel=1"}
	if o.Production {
		command = []string{java, "-Xmx1g"}
	}
	if o.MaxBuffer > 0 {
		command = append(command, fmt.Sprint("-Djute.maxbuffer=", o.MaxBuffer))
	}
	return append(command, "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Dznode.container.checkIntervalMs=500", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", jarDir+strings.Join(zooKeeperJars, ".jar:"+jarDir)+".jar",
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", s.Path("zoo.cfg")), nil
}

// WipeZooKeeper kills a server and deletes its snapshots and its log, so that
// [Server.Restart] starts it as a new one at the old address.
func WipeZooKeeper(s *Server) error {
	return errors.Join(s.Kill(), os.RemoveAll(s.Path(zooKeeperData)))
}

// ZooKeeperStat reads one value of the server's "mntr" report, such as
// zk_server_state or zk_watch_count. It fails while the server is not serving.
func ZooKeeperStat(ctx context.Context, s *Server, key string) (string, error) {
	// A server that is starting may accept the connection and never answer it.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "mntr"); err != nil {
		return "", err
	}
	report, err := io.ReadAll(conn)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(report)) {
		if value, found := strings.CutPrefix(line, key+"\t"); found {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("no %s in the server's answer %.80q", key, report)
}
