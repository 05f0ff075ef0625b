package kubernetes_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/kubernetes"
)

// tryOnce asks for a name as `simba lock -n` does, from a process that lives only for that.
func tryOnce(t *testing.T, store backend.Backend, name string) backend.Answer {
	c := open(t, store, longLease)
	answer := c.try(name)
	check(t, c.Close(t.Context()))
	return answer
}

func TestShortLivedProcessesTakeOverFromACrashedHolder(t *testing.T) {
	t.Parallel()
	const skew = time.Second
	s := newSite(t)
	crashed := doom(t, s.connect(), "job")
	var answer backend.Answer
	eventually(t, "the takeover", func() bool {
		answer = tryOnce(t, s.connect(kubernetes.WithClockSkew(skew)), "job")
		return answer.Outcome != backend.Held
	})
	if early := time.Until(crashed.promise.Add(skew)); early > 0 || answer.Token <= crashed.held.Token {
		t.Errorf("got %+v after the token %d, and %v before the lease and the skew had passed", answer, crashed.held.Token, early)
	}
}

func TestOneWrongClockEndsNoSession(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	holder := open(t, s.connect(), longLease)
	holder.win("job")
	serverAhead := func() backend.Backend {
		return s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			res, err := server.RoundTrip(req)
			if err == nil {
				res.Header.Set("Date", time.Now().Add(30*time.Minute).UTC().Format(http.TimeFormat))
			}
			return res, err
		})
	}
	equal(t, "the outcome with an API server that is ahead", tryOnce(t, serverAhead(), "job").Outcome, backend.Held)
	s.admin(http.MethodPatch, "simba--session."+holder.ID(), `{"spec":{"renewTime":"2001-01-01T00:00:00.000000Z"}}`)
	equal(t, "the outcome with a holder that is behind", tryOnce(t, s.connect(), "job").Outcome, backend.Held)
	// The limit that the manual states, which also shows that both faults above took effect.
	equal(t, "the outcome with both", tryOnce(t, serverAhead(), "job").Outcome, backend.Granted)
}

func TestWithoutStampsOnlyWatchingEndsASession(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	crashed := doom(t, s.connect(), "job")
	s.admin(http.MethodPatch, "simba--session."+crashed.ID(), `{"metadata":{"managedFields":[{}]}}`)
	time.Sleep(time.Until(crashed.promise) + 2*time.Second)
	began, rival := time.Now(), open(t, s.connect(kubernetes.WithClockSkew(0)), longLease)
	eventually(t, "the takeover", func() bool { return rival.try("job").Outcome == backend.Granted })
	if watched := time.Since(began); watched < crashed.lease {
		t.Errorf("the name was taken after %v of a lease of %v", watched, crashed.lease)
	}
}

// delayed gives a middleware that loses the first matching request on its way, and a function that lets it land.
func delayed(t *testing.T, matches func(*http.Request) bool) (m middleware, land func() (status int)) {
	var (
		first sync.Once
		later atomic.Pointer[func() int]
	)
	return func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		lost := false
		if matches(req) {
			first.Do(func() { lost = true })
		}
		if !lost {
			return server.RoundTrip(req)
		}
		body, err := io.ReadAll(req.Body)
		copied := req.Clone(t.Context())
		copied.Body = io.NopCloser(bytes.NewReader(body))
		later.Store(new(func() int {
			res, err := server.RoundTrip(copied)
			check(t, err)
			check(t, res.Body.Close())
			return res.StatusCode
		}))
		if err == nil {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}, func() int { return (*later.Load())() }
}

// doomWithKeepAliveOnItsWay also gives the function that lets the keep-alive land.
func doomWithKeepAliveOnItsWay(s site) (doomed, func() int) {
	m, land := delayed(s.t, func(req *http.Request) bool { return isTo(req, http.MethodPut, "simba--session.") })
	return doom(s.t, s.connectThrough(m), "job", func(c client) error {
		if _, err := c.KeepAlive(s.t.Context(), backend.KeepAliveRequest{}); err == backend.ErrSessionExpired { //nolint:errorlint // It was never sent.
			return err
		}
		return nil
	}), land
}

func TestAKeepAliveThatLandsAfterATakeoverRevivesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	holder, land := doomWithKeepAliveOnItsWay(s)
	rival := open(t, s.connect(), longLease)
	eventually(t, "the takeover", func() bool { return rival.try("job").Outcome == backend.Granted })
	equal(t, "the status of the late keep-alive", land(), http.StatusConflict)
	_, exists := s.leases()["simba--session."+holder.ID()]
	equal(t, "whether the session exists again", exists, false)
	_, err := holder.KeepAlive(t.Context(), backend.KeepAliveRequest{})
	wantError(t, err, backend.ErrSessionExpired)
}

func TestAKeepAliveThatLandsJustBeforeATakeoverStopsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	holder, land := doomWithKeepAliveOnItsWay(s)
	var landed time.Time
	rival := open(t, s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		if isTo(req, http.MethodDelete, "simba--session."+holder.ID()) && landed.IsZero() {
			if landed = time.Now(); land() != http.StatusOK {
				t.Error("the keep-alive was refused")
			}
		}
		return server.RoundTrip(req)
	}), longLease)
	eventually(t, "the takeover", func() bool { return rival.try("job").Outcome == backend.Granted })
	if after := time.Since(landed); landed.IsZero() || after < holder.lease {
		t.Errorf("the name was taken %v after a keep-alive for %v", after, holder.lease)
	}
}

func TestAKeepAliveFollowsOneWhoseAnswerWasLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m, land := delayed(t, func(req *http.Request) bool { return isTo(req, http.MethodPut, "simba--session.") })
	c := open(t, s.connectThrough(m), longLease)
	held := c.win("job")
	_, err := c.KeepAlive(t.Context(), backend.KeepAliveRequest{})
	wantError(t, err, io.ErrUnexpectedEOF)
	equal(t, "the status of the first keep-alive", land(), http.StatusOK)
	equal(t, "the lease that the next one lists", c.keepAlive().Leases[0], held)
}

func TestASessionThatSomeoneDeletedIsOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, finalizers := range []string{`[]`, `["example.com/keep"]`} {
		c := open(t, s.connect(), longLease)
		c.win("job")
		s.admin(http.MethodPatch, "simba--session."+c.ID(), `{"metadata":{"finalizers":`+finalizers+`}}`)
		s.admin(http.MethodDelete, "simba--session."+c.ID(), "")
		_, err := c.KeepAlive(t.Context(), backend.KeepAliveRequest{})
		wantError(t, err, backend.ErrSessionExpired)
		equal(t, "the outcome for its name", tryOnce(t, s.connect(), "job").Outcome, backend.Granted)
	}
}

func TestAProxysNotFoundEndsNoSession(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	holder := open(t, s.connect(), longLease)
	holder.win("job")
	for status, body := range map[int]string{http.StatusNotFound: "no route", http.StatusOK: "{}"} {
		rival := open(t, s.connectThrough(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			if isTo(req, http.MethodGet, "simba--session.") {
				return answer(status, body), nil
			}
			return server.RoundTrip(req)
		}), longLease)
		_, err := rival.Acquire(t.Context(), backend.AcquireRequest{Names: []string{"job"}})
		wantError(t, err, nil, "API server")
	}
	equal(t, "how many leases the holder has", len(holder.keepAlive().Leases), 1)
}

func answer(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(bytes.NewBufferString(body))}
}

func TestTheFormerHolderEndsAReservationThatNobodyWatches(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for lease := 2 * time.Second; ; lease *= 2 {
		holder, name := open(t, s.connect(), lease), "job"+lease.String()
		res, err := holder.Acquire(t.Context(), backend.AcquireRequest{Names: []string{name}})
		if err != nil {
			wantError(t, err, backend.ErrSessionExpired)
			continue
		}
		began, held := time.Now(), backend.Lease{Name: name, Token: res.Answers[0].Token}
		must[backend.BreakResult](t)(s.connect().(backend.Breaker).Break(t.Context(), backend.BreakRequest{Lease: held, Reserve: true}))
		eventually(t, "the end of the reservation", func() bool {
			_, err = holder.KeepAlive(context.Background(), backend.KeepAliveRequest{})
			return err != nil || s.leases()["simba."+name].Spec.HolderIdentity == ""
		})
		if err != nil {
			wantError(t, err, backend.ErrSessionExpired) // The machine was too slow for this lease.
			continue
		}
		if lasted := time.Since(began); lasted < lease {
			t.Errorf("the reservation lasted %v of %v", lasted, lease)
		}
		return
	}
}
