package etcd

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/storeurl"
)

const (
	defaultPort = "2379"
	// pingInterval is the least that gRPC allows. A member that misses a ping gets no more requests.
	pingInterval, pingTimeout = 10 * time.Second, 5 * time.Second
)

func init() {
	backend.Register("etcd", openURL)
	backend.Register("etcds", openURL)
}

func openURL(text string) (backend.Owned, error) {
	u, err := backend.ParseURL(text)
	if err != nil {
		return nil, err
	}
	d := &dialer{turn: make(chan struct{}, 1)}
	if d.config, err = takeClientConfig(u); err != nil {
		return nil, err
	}
	cfg := settings{prefix: cmp.Or(strings.TrimSuffix(u.Path, "/"), defaultPrefix)}
	// keep-names is only checked, since etcd keeps nothing of a free name.
	if err := storeurl.TakeCommon(u.Params, &cfg.wait, new(names.Retention)); err != nil {
		return nil, err
	}
	ignored, err := storeurl.Rules{}.Sift(u)
	s := newStore(cfg, d.connect)
	if err = cmp.Or(err, s.Validate()); err != nil {
		return nil, err
	}
	d.life, d.end = context.WithCancel(context.Background())
	return owned{s, d, backend.Description{Store: u.Scheme + "://" + strings.Join(d.config.Endpoints, ",") + cfg.prefix, Ignored: ignored}}, nil
}

func takeClientConfig(u backend.URL) (config clientv3.Config, err error) {
	config = clientv3.Config{
		Logger: zap.NewNop(), DialKeepAliveTime: pingInterval, DialKeepAliveTimeout: pingTimeout,
		// The second try is for a login that has run out. All others are ours to make.
		MaxUnaryRetries: 2, DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(failFast)},
	}
	for server := range strings.SplitSeq(u.Hosts, ",") {
		host, port, err := storeurl.SplitHost(server)
		if err != nil {
			return config, err
		} else if host == "" {
			return config, errors.New("a host is missing: write etcd://HOST:PORT,HOST:PORT/PREFIX")
		}
		config.Endpoints = append(config.Endpoints, net.JoinHostPort(host, cmp.Or(port, defaultPort)))
	}
	if config.Username, config.Password, err = storeurl.TakeLogin(u); err != nil {
		return config, err
	} else if (config.Username == "") != (config.Password == "") {
		return config, errors.New("a login needs both a user and a password") // The client would drop it in silence.
	}
	security := storeurl.TakeTLS(u.Params)
	if u.Scheme == "etcds" {
		if security.Default(storeurl.VerifyFull, "etcds://"); security.Asked() == storeurl.Off {
			return config, errors.New("etcds:// and tls contradict each other; leave one out")
		}
	}
	if config.TLS, err = security.Config(); config.TLS != nil && config.TLS.ServerName != "" {
		// gRPC overwrites the name in a TLS configuration with each endpoint's.
		config.DialOptions = append(config.DialOptions, grpc.WithAuthority(config.TLS.ServerName))
	}
	return config, err
}

// failFast lets a login say why it has no connection, where it would wait for one.
func failFast(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return invoke(ctx, method, req, reply, conn, append(opts, grpc.WaitForReady(false))...)
}

// owned is a store that was opened by URL.
type owned struct {
	*store
	*dialer
	backend.Description
}

// dialer makes its client at the first call, because making one logs in.
type dialer struct {
	config clientv3.Config
	life   context.Context
	end    context.CancelFunc

	turn   chan struct{} // guards client
	client *clientv3.Client
}

var errClosed = errors.New("the backend is closed")

func (d *dialer) connect(ctx context.Context) (*clientv3.Client, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if d.life.Err() != nil {
		return nil, errClosed
	} else if d.client != nil {
		return d.client, nil
	}
	config := d.config
	life, abort := context.WithCancel(d.life)
	config.Context = life
	detach := context.AfterFunc(ctx, abort)
	client, err := clientv3.New(config)
	if !detach() && err == nil {
		client, err = nil, errors.Join(ctx.Err(), client.Close())
	}
	if d.client = client; err != nil {
		abort()
	}
	return client, err
}

// Close hangs up. Sessions that are still open run out by themselves.
func (d *dialer) Close() error {
	d.end()
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	client := d.client
	if d.client = nil; client == nil {
		return nil
	}
	if err := client.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
