package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/store/storeurl"
)

const (
	// maxRequests is how many are in flight, besides those of keep-alives.
	maxRequests = 16
	// minSilence is how long a server must have said nothing before its connection is dropped.
	minSilence = 500 * time.Millisecond
	// maxRetryAfter bounds what a server may ask for.
	maxRetryAfter = 30 * time.Second
)

// api sends requests about the Leases of one namespace.
type api struct {
	// invalid is what is wrong with the configuration. It fails every request.
	invalid     error
	leases      *url.URL
	client      *http.Client
	connections *connrotation.Dialer
	clock       serverClock
	// pool is the transport below all wrappers. It is nil if it is the caller's.
	pool http.RoundTripper

	turns       *semaphore.Weighted
	pausedUntil atomic.Pointer[time.Time]
	closed      atomic.Bool
}

func newAPI(given *rest.Config, namespace string) *api {
	a := &api{turns: semaphore.NewWeighted(maxRequests)}
	switch {
	case given == nil || given.Host == "":
		a.invalid = errors.New("the Kubernetes configuration names no API server")
	case !dnsLabel().MatchString(namespace):
		a.invalid = storeurl.BadValue("the namespace", namespace, dnsLabelInWords)
	default:
		a.invalid = a.configure(given, namespace)
	}
	return a
}

func (a *api) configure(given *rest.Config, namespace string) error {
	config := rest.CopyConfig(given)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	a.connections = connrotation.NewDialer(config.Dial)
	config.Dial, config.Timeout, config.UserAgent = a.connections.DialContext, 0, cmp.Or(config.UserAgent, "simba")
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return errors.New("the address of the API server is neither a URL nor HOST:PORT")
	}
	a.leases = server.JoinPath("apis/coordination.k8s.io/v1/namespaces", namespace, "leases")
	config.WrapTransport = transport.Wrappers(func(pool http.RoundTripper) http.RoundTripper {
		if given.Transport == nil {
			a.pool = pool
		}
		return pool
	}, given.WrapTransport)
	a.client, err = rest.HTTPClientFor(config)
	return err
}

func (a *api) closeIdleConnections() { utilnet.CloseIdleConnectionsFor(a.pool) }

func (a *api) close() {
	a.closed.Store(true)
	a.connections.CloseAll()
}

type urgentKey struct{}

// urgently marks the requests that open, renew or end a session. They wait for no other request.
func urgently(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

func isUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

type request struct {
	method string
	// object is empty for the whole collection.
	object string
	query  url.Values
	accept string
	body   []byte
}

// call decodes the answer into result. It tries again after a 429, which the server sends before it has done anything.
func (a *api) call(ctx context.Context, req request, result any) (moment, error) {
	for {
		at, err := a.callOnce(ctx, req, result)
		status, _ := errors.AsType[*statusError](err)
		if status == nil || status.Code != http.StatusTooManyRequests {
			return at, err
		}
		pause := status.retryAfter + rand.N(status.retryAfter/4)
		a.pausedUntil.Store(new(time.Now().Add(pause)))
		if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) < pause || clock.Pause(ctx, pause) != nil {
			return at, err
		}
	}
}

func (a *api) callOnce(ctx context.Context, req request, result any) (moment, error) {
	if !isUrgent(ctx) {
		if err := a.turns.Acquire(ctx, 1); err != nil {
			return moment{}, err
		}
		defer a.turns.Release(1)
	}
	body, at, err := a.send(ctx, req)
	if err != nil {
		return at, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return at, err
	}
	if err := json.Unmarshal(text, result); err != nil {
		return at, fmt.Errorf("%w: %w", errNoAPIServer, err)
	}
	return at, nil
}

var (
	errClosed      = errors.New("the Kubernetes backend is closed")
	errNoAPIServer = errors.New("the answer is not that of an API server")
)

// send gives the body of a successful answer, which the caller closes.
func (a *api) send(ctx context.Context, req request) (io.ReadCloser, moment, error) {
	switch until := a.pausedUntil.Load(); {
	case a.invalid != nil:
		return nil, moment{}, backend.Refused(a.invalid)
	case a.closed.Load():
		return nil, moment{}, errClosed
	case until != nil && time.Now().Before(*until) && !isUrgent(ctx):
		if err := clock.Pause(ctx, time.Until(*until)); err != nil {
			return nil, moment{}, fmt.Errorf("the API server has asked for fewer requests: %w", err)
		}
	}
	target := a.leases.JoinPath(req.object)
	target.RawQuery = req.query.Encode()
	out, err := http.NewRequestWithContext(ctx, req.method, target.String(), bytes.NewReader(req.body))
	if err != nil {
		return nil, moment{}, err
	}
	out.Header.Set("Accept", cmp.Or(req.accept, "application/json"))
	out.Header.Set("Content-Type", "application/json")
	at := moment{sent: time.Now()}
	in, err := a.client.Do(out)
	if err != nil {
		return nil, at, a.unanswered(ctx, at.sent, err)
	}
	at.answered = time.Now()
	at.date, _ = http.ParseTime(in.Header.Get("Date"))
	a.clock.latest.Store(&at)
	if in.StatusCode/100 != 2 {
		defer in.Body.Close()
		return nil, at, readStatus(in)
	}
	return in.Body, at, nil
}

func (a *api) unanswered(ctx context.Context, sent time.Time, err error) error {
	// All requests share one HTTP/2 connection, and client-go takes 45 s to find that its server
	// has vanished. A new one may reach another server while the session still lives.
	if isUrgent(ctx) && ctx.Err() != nil && time.Since(sent) >= minSilence && a.clock.last().answered.Before(sent) {
		a.connections.CloseAll()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("API server %s: %w", a.leases.Host, withURL.Err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return backend.Refused(err)
	}
	return err
}

// statusError is the API server's Status.
type statusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Details struct {
		Kind string `json:"kind"`
	} `json:"details"`

	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the API server answered %d: %s", e.Code, cmp.Or(e.Message, http.StatusText(e.Code)))
}

var (
	errMissing  = errors.New("no such Lease")
	errConflict = errors.New("the Lease has changed")
)

func (e *statusError) Is(target error) bool {
	// A proxy's 404 must not pass for a session that has ended.
	missing := e.Code == http.StatusNotFound && e.Details.Kind == "leases"
	switch e.Code {
	case http.StatusConflict:
		return target == errConflict
	case http.StatusRequestTimeout, http.StatusGone, http.StatusTooManyRequests:
		return false
	}
	return missing && target == errMissing || !missing && e.Code/100 == 4 && target == backend.ErrRefused
}

func readStatus(in *http.Response) error {
	status := &statusError{}
	_ = json.NewDecoder(io.LimitReader(in.Body, 64<<10)).Decode(status) // A proxy's page leaves only the code.
	seconds, _ := strconv.ParseUint(in.Header.Get("Retry-After"), 10, 16)
	status.Code, status.retryAfter = in.StatusCode, min(time.Duration(max(seconds, 1))*time.Second, maxRetryAfter)
	return status
}
