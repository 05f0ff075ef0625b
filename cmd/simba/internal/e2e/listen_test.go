//go:build unix

package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

const listenFlags = " --listen 127.0.0.1:0 --log-format json"

// endpoints are those of a node that was started with listenFlags.
type endpoints struct {
	t       *testing.T
	address string
}

func endpointsOf(t *testing.T, node *e2e.Process) endpoints {
	return endpoints{t, node.AwaitRecord("listening").Address}
}

func (e endpoints) has(path string, code int, text string) bool {
	e.t.Helper()
	client := http.Client{Timeout: e2e.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + e.address + path)
	if err != nil {
		e.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		e.t.Fatal(err)
	}
	return response.StatusCode == code && strings.Contains(string(body), text)
}

func (e endpoints) await(path string, code int, text string) {
	e.t.Helper()
	e2e.Await(e.t, path+" to answer "+http.StatusText(code)+" with "+text, func() bool { return e.has(path, code, text) })
}

func TestEndpoints(t *testing.T) {
	s := parallelSite(t)
	node := s.StartProbe("run a --grace 1h"+listenFlags, "-stubborn")
	leader := endpointsOf(t, node)
	s.AwaitEntry("start", 1)
	standby := endpointsOf(t, s.StartProbe("schedule a --fixed-delay 1h"+listenFlags, "-for", "0"))

	leader.await("/metrics", 200, `simba_leadership{name="a"} 1`)
	leader.await("/actuator/simba/a", 200, `"status":"LEADER","token":1`)
	leader.await("/actuator/simba/b", 404, "")
	standby.await("/metrics", 200, `simba_leadership{name="a"} 0`)
	standby.await("/actuator/simba", 200, `"status":"CANDIDATE"`)
	standby.await("/actuator/health", 200, `"status":"UP"`)
	s.StartProbe("run b --listen "+leader.address).WantExit(64).WantMessage("--listen", "in use")

	// A liveness probe must not cut a drain short.
	node.Signal(syscall.SIGTERM)
	leader.await("/actuator/simba/a", 200, `"status":"HANDOVER"`)
	leader.await("/livez", 200, "UP")
	if err := syscall.Kill(-s.AwaitEntry("start", 1).PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	node.WantExit(137)
	standby.await("/metrics", 200, `simba_work_seconds_count{name="a",outcome="completed"} 1`)
}

func TestMetricsCanBeSwitchedOff(t *testing.T) {
	s := parallelSite(t)
	s.Env = append(s.Env, "SIMBA_METRICS_ENABLED=false")
	node := endpointsOf(t, s.StartProbe("run a"+listenFlags))
	node.await("/actuator/health", 200, "UP")
	node.await("/metrics", 404, "")
}

// checkHealth stops the server, and starts it again.
func checkHealth(t *testing.T, server server) {
	s := e2e.NewSiteOn(t, server.url)
	node := s.StartProbe("run health --lease-duration 3s --log-level debug" + listenFlags)
	e := endpointsOf(t, node)
	awaitLeader := func() {
		e.await("/metrics", 200, `simba_leadership{name="health"} 1`)
		e.await("/actuator/health", 200, `"status":"UP"`)
	}
	awaitLeader()
	e2e.WithinAtBest(t, "from the store's end to DOWN", 6*time.Second, func() time.Duration {
		began := time.Now()
		if err := server.Stop(); err != nil {
			t.Fatal(err)
		}
		e.await("/actuator/health", 503, `"status":"DOWN"`)
		took := time.Since(began)
		if !e.has("/livez", 200, "UP") || !e.has("/metrics", 200, `simba_session_state{state="live"} 0`) {
			t.Error("in the outage /livez is not 200, or the session counts as live")
		}
		if err := server.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		awaitLeader()
		return took
	})
	// Log fails on any line that a driver wrote for itself.
	if len(node.Signal(syscall.SIGTERM).Wait().Log("session lost")) == 0 {
		t.Error("the outage was not logged")
	}
	wantNoPassword(t, node)
}
