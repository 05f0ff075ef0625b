package testserver

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	redisProgram  = Program{Name: "redis-server"}
	valkeyProgram = Program{Name: "valkey-server", Conda: "valkey-server"}
)

// Redis is one Redis server that keeps nothing on disk. Each setting is a line
// of redis.conf. Its default user must stay open.
func Redis(settings ...string) Spec { return redisSpec("redis", redisProgram, settings) }

// DurableRedis is [Redis] with every write on disk before it is answered.
func DurableRedis(settings ...string) Spec {
	return Redis(append([]string{"appendonly yes", "appendfsync always"}, settings...)...)
}

// Valkey is as [Redis].
func Valkey(settings ...string) Spec { return redisSpec("valkey", valkeyProgram, settings) }

// RedisURL is the store URL of a single Redis or Valkey server.
func RedisURL(s *Server) string { return "redis://" + s.Addr() }

func redisSpec(name string, program Program, settings []string) Spec {
	return Spec{
		Name: name,
		Prepare: func(_ context.Context, s *Server) error {
			// A diskless sync starts late, and then waits up to a second to go live.
			return writeRedisConfig(s, append([]string{`save ""`, "repl-diskless-sync no"}, settings...))
		},
		Command: func(s *Server) ([]string, error) {
			path, err := program.Find()
			return []string{path, s.Path(redisConfig)}, err
		},
		Ready: func(ctx context.Context, s *Server) error {
			_, err := RedisDo(ctx, s, "PING")
			return err
		},
	}
}

const redisConfig = "redis.conf"

func writeRedisConfig(s *Server, settings []string) error {
	return s.WriteFile(redisConfig, "bind "+Host+"\nport "+strconv.Itoa(s.Port)+"\n"+strings.Join(settings, "\n")+"\n")
}

// RedisDo sends one command to a server or a Sentinel, on a connection of its own.
func RedisDo(ctx context.Context, s *Server, command ...any) (any, error) {
	// The driver would log each refused connection.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := redis.NewClient(&redis.Options{
		Dialer:   func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		Protocol: 2, MaxRetries: -1, DisableIdentity: true, ContextTimeoutEnabled: true,
	})
	defer client.Close()
	return client.Do(ctx, command...).Result()
}

// awaitRedis repeats a command until its printed reply holds a text n times or more.
func awaitRedis(ctx context.Context, s *Server, text string, n int, command ...any) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		reply, err := RedisDo(ctx, s, command...)
		if err == nil && strings.Count(fmt.Sprint(reply), text) >= n {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %v on %s never showed %q %d times\n%s", ctx.Err(), command, s.Addr(), text, n, s.Log())
		case <-time.After(probeInterval):
		}
	}
}

// redisFleet is servers that are started and closed together.
type redisFleet struct{ all []*Server }

func (f *redisFleet) start(ctx context.Context, n int, spec Spec) ([]*Server, error) {
	var started []*Server
	for range n {
		s, err := Start(ctx, spec)
		if err != nil {
			return nil, err
		}
		f.all, started = append(f.all, s), append(started, s)
	}
	return started, nil
}

// Close closes every server.
func (f *redisFleet) Close() (err error) {
	for _, s := range f.all {
		_ = s.Kill() // A clean shutdown would wait for lagging replicas.
		if closeErr := s.Close(); closeErr != nil {
			err = closeErr
		}
	}
	return err
}

// redisPort is the one for TLS, if the server has that.
func redisPort(s *Server) int { return s.Ports[len(s.Ports)-1] }

// RedisAddr is where the clients and peers of a server or a Sentinel reach it.
func RedisAddr(s *Server) string { return address(redisPort(s)) }

func redisHosts(servers []*Server) string {
	addrs := make([]string, len(servers))
	for i, s := range servers {
		addrs[i] = RedisAddr(s)
	}
	return strings.Join(addrs, ",")
}
