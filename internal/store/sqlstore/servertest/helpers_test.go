package servertest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	longLease = 5 * time.Minute
	patience  = time.Minute

	// usersRows leaves the recovery marker out of simba_lease.
	usersRows = "name NOT LIKE '@%'"
)

func (d *database) isolated(level string) *database {
	if d.product == postgreSQL {
		return d.with("options", "-cdefault_transaction_isolation="+strings.ReplaceAll(level, " ", `\ `))
	}
	key := map[*product]string{mySQL: "transaction_isolation", mariaDB: "tx_isolation"}[d.product]
	return d.with(key, "'"+strings.ReplaceAll(level, " ", "-")+"'")
}

func (d *database) zoned(hours int) *database {
	return d.with(pick(d, "timezone", "time_zone"), fmt.Sprintf(pick(d, "%d", "'%+03d:00'"), hours))
}

func openURL(t *testing.T, url string) backend.Backend {
	t.Helper()
	store := must(backend.Open(url))(t)
	t.Cleanup(func() { store.Close() })
	return store
}

// limited makes a call that hangs fail its test.
func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// node is a session whose calls must succeed.
type node struct {
	backend.Session
	t *testing.T
}

func open(t *testing.T, store backend.Backend) node {
	t.Helper()
	return node{must(store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: longLease}))(t).Session, t}
}

func (n node) ask(names ...string) []backend.Answer {
	n.t.Helper()
	return must(n.Acquire(limited(n.t), backend.AcquireRequest{Names: names}))(n.t).Answers
}

func (n node) expect(name string, outcome backend.Outcome, token int64) {
	n.t.Helper()
	if got := n.ask(name)[0]; got.Outcome != outcome || got.Token != token {
		n.t.Fatalf("acquiring %s gave %+v, want outcome %d and token %d", name, got, outcome, token)
	}
}

// isNewGrant says that an answer is a grant with a token from the clock, above an earlier one.
func isNewGrant(answer backend.Answer, earlier int64) bool {
	return answer.Outcome == backend.Granted && answer.Token > earlier && time.Since(time.UnixMicro(answer.Token)).Abs() < patience
}

func (n node) win(name string) backend.Lease {
	n.t.Helper()
	return n.winAfter(backend.Lease{Name: name})
}

func (n node) winAfter(earlier backend.Lease) backend.Lease {
	n.t.Helper()
	got := n.ask(earlier.Name)[0]
	if !isNewGrant(got, earlier.Token) {
		n.t.Fatalf("acquiring %s gave %+v, want a token from the clock above %d", earlier.Name, got, earlier.Token)
	}
	return backend.Lease{Name: earlier.Name, Token: got.Token}
}

// winAll acquires names that are free, in one call.
func (n node) winAll(names ...string) (leases []backend.Lease) {
	n.t.Helper()
	for i, answer := range n.ask(names...) {
		if !isNewGrant(answer, 0) {
			n.t.Fatalf("acquiring %s gave %+v", names[i], answer)
		}
		leases = append(leases, backend.Lease{Name: names[i], Token: answer.Token})
	}
	return leases
}

func (n node) release(leases ...backend.Lease) (busy []string) {
	n.t.Helper()
	return must(n.Release(limited(n.t), backend.ReleaseRequest{Leases: leases}))(n.t).Busy
}

// cycle acquires and releases names that are free.
func (n node) cycle(names ...string) []backend.Lease {
	n.t.Helper()
	leases := n.winAll(names...)
	n.release(leases...)
	return leases
}

func (n node) keepAlive() backend.KeepAliveResult {
	n.t.Helper()
	return must(n.KeepAlive(limited(n.t), backend.KeepAliveRequest{}))(n.t)
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func await[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatal("gave up waiting for " + what)
		panic("unreachable")
	}
}

func inBackground[T any](call func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return result
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

// now is the server's clock, worked out otherwise than by the backends.
func (d *database) now() string {
	return pick(d, "(extract(epoch FROM clock_timestamp()) * 1000)::bigint", "ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000)")
}

func (d *database) setExpiry(session string, fromNow time.Duration) string {
	return fmt.Sprintf("UPDATE simba_session SET expires_at = %s + %d WHERE session_id = '%s'", d.now(), fromNow.Milliseconds(), session)
}

func (d *database) expire(n node) { d.exec(d.setExpiry(n.ID(), -time.Second)) }

func (n node) askLater(name string) <-chan backend.Answer {
	return inBackground(func() backend.Answer {
		res, err := n.Acquire(n.t.Context(), backend.AcquireRequest{Names: []string{name}})
		if err != nil {
			return backend.Answer{Outcome: backend.Failed, Err: err}
		}
		return res.Answers[0]
	})
}
