package faultproxy_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/simba-go/simba/internal/testing/faultproxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// rig is a proxy before a listener, so that a test plays both ends.
type rig struct {
	*faultproxy.Proxy
	t        *testing.T
	listener net.Listener
}

type end struct {
	net.Conn
	t *testing.T
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setUp(t *testing.T) (r rig, client, server end) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	proxy, err := faultproxy.Start(listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { proxy.Close() })
	r = rig{proxy, t, listener}
	client, server = r.connect()
	server.say("hello")
	client.hear("hello")
	return r, client, server
}

func (r rig) end(conn net.Conn, err error) end {
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return end{conn, r.t}
}

func (r rig) connect() (client, server end) {
	return r.end(net.Dial("tcp", r.Addr())), r.end(r.listener.Accept())
}

func (r rig) await(done <-chan struct{}) {
	r.t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		r.t.Fatal("the proxy gave no signal")
	}
}

func (e end) say(text string) {
	_, err := io.WriteString(e, text)
	must(e.t, err)
}

func (e end) read(n int, wait time.Duration) (string, error) {
	must(e.t, e.SetReadDeadline(time.Now().Add(wait)))
	buffer := make([]byte, n)
	n, err := io.ReadFull(e, buffer)
	return string(buffer[:n]), err
}

func (e end) hear(want string) {
	e.t.Helper()
	if got, err := e.read(len(want), patience); got != want {
		e.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func (e end) hearError(want error, wait time.Duration) {
	e.t.Helper()
	if got, err := e.read(1, wait); !errors.Is(err, want) {
		e.t.Fatalf("read %q, %v; want %v", got, err, want)
	}
}

func (e end) hearNothing() {
	e.t.Helper()
	e.hearError(os.ErrDeadlineExceeded, 50*time.Millisecond)
}

func (e end) hearReset() {
	e.t.Helper()
	var failure *net.OpError
	if got, err := e.read(1, patience); !errors.As(err, &failure) || failure.Timeout() {
		e.t.Fatalf("read %q, %v; want a reset", got, err)
	}
}

func pass(from, to end, text string) {
	from.t.Helper()
	from.say(text)
	to.hear(text)
}

func TestStatsCountTurns(t *testing.T) {
	r, client, server := setUp(t)
	pass(client, server, "a")
	pass(client, server, "b")
	pass(server, client, "c")
	pass(client, server, "d")
	if got, want := r.Stats(), (faultproxy.Stats{Connections: 1, Open: 1, Writes: 3, RoundTrips: 2}); got != want {
		t.Errorf("Stats() = %+v, want %+v", got, want)
	}
}

func TestReset(t *testing.T) {
	r, client, server := setUp(t)
	r.Reset()
	client.hearReset()
	server.hearReset()
	client, server = r.connect()
	pass(client, server, "again")
}

func TestRefuseSparesOpenConnections(t *testing.T) {
	r, client, server := setUp(t)
	r.Refuse()
	if conn, err := net.Dial("tcp", r.Addr()); err == nil { // The reset may fail the dial itself.
		r.end(conn, nil).hearReset()
	}
	pass(client, server, "old")
	r.Heal()
	client, server = r.connect()
	pass(client, server, "new")
}

func TestDelayActsOnOneDirection(t *testing.T) {
	r, client, server := setUp(t)
	const delay = 50 * time.Millisecond
	r.Delay(faultproxy.ToServer, delay)
	r.Delay(faultproxy.ToClient, time.Hour)
	start := time.Now()
	pass(client, server, "slow")
	if took := time.Since(start); took < delay {
		t.Errorf("it took %v", took)
	}
	server.say("slower")
	client.hearNothing()
}

func TestHoldKeepsBytesAndTheClose(t *testing.T) {
	r, client, server := setUp(t)
	r.Hold(faultproxy.ToServer)
	client.say("held")
	pass(server, client, "other way")
	client.Close()
	server.hearNothing()
	r.Heal()
	server.hear("held")
	server.hearError(io.EOF, patience)
}

func TestDropLeavesNoGap(t *testing.T) {
	r, client, server := setUp(t)
	r.Drop(faultproxy.ToServer)
	client.say("lost")
	for r.Stats().Writes == 0 {
		server.hearNothing()
	}
	r.Heal()
	client.say("after the gap")
	client.Close()
	server.hearError(io.EOF, patience)
}

func TestDropNextReply(t *testing.T) {
	r, client, server := setUp(t)
	trap := r.DropNextReply("take")
	pass(client, server, "ping")
	pass(server, client, "pong")
	pass(client, server, "take it")
	server.say("taken")
	r.await(trap.Answered())
	client.hearNothing()

	client, server = r.connect()
	pass(client, server, "take it")
	pass(server, client, "taken")
}

func TestHeldRequestLandsAfterItsClientLeft(t *testing.T) {
	r, client, server := setUp(t)
	trap := r.HoldNextRequest("")
	client.say("late")
	r.await(trap.Caught())
	client.Close()
	otherClient, otherServer := r.connect()
	pass(otherClient, otherServer, "prompt")
	server.hearNothing()

	trap.Deliver()
	server.hear("late")
	server.say("done")
	r.await(trap.Answered())
}

func TestFreezeAfter(t *testing.T) {
	r, client, server := setUp(t)
	frozen := r.FreezeAfter(2)
	pass(client, server, "begin")
	pass(server, client, "ok")
	pass(client, server, "lock")
	r.await(frozen)
	server.say("locked")
	client.say("commit")
	client.hearNothing()
	server.hearNothing()
	r.Heal()
	client.hear("locked")
	server.hear("commit")
}

func TestRetargetMovesOnlyNewConnections(t *testing.T) {
	r, client, server := setUp(t)
	other, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer other.Close()
	r.Retarget(other.Addr().String())
	r.listener = other
	newClient, newServer := r.connect()
	newClient.say("new")
	newServer.hear("new")
	client.say("old")
	server.hear("old")
}

func TestRewriteEditsOnlyWhatTheServerSays(t *testing.T) {
	r, client, server := setUp(t)
	r.Rewrite(strings.NewReplacer("inner", "outer"))
	client.say("is it inner?")
	server.hear("is it inner?")
	server.say("it is inner")
	client.hear("it is outer")
}
