package simbahttp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/simbahttp"
)

func Example() {
	var client *simba.Client // switched off
	reply := httptest.NewRecorder()
	simbahttp.Handler(client).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/actuator/simba", nil))
	fmt.Print(reply.Body)
	// Output: {"session":{"id":null,"status":"CLOSED","validForMillis":0,"notLiveForMillis":0},"elections":[]}
}

var errDown = errors.New("down")

// flaky is a store that can be stopped.
type flaky struct {
	backend.Backend
	down atomic.Bool
}

type flakySession struct {
	backend.Session
	store *flaky
}

func (f *flaky) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	if f.down.Load() {
		return backend.OpenResult{}, errDown
	}
	res, err := f.Backend.OpenSession(ctx, req)
	res.Session = flakySession{res.Session, f}
	return res, err
}

func (s flakySession) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	if s.store.down.Load() {
		return backend.KeepAliveResult{}, errDown
	}
	return s.Session.KeepAlive(ctx, req)
}

func TestEndpointsThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lease = 15 * time.Second
		store := &flaky{Backend: memory.New()}
		client, err := simba.New(store, simba.WithDrift(0), simba.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		expect := func(request string, code int, part string) {
			t.Helper()
			synctest.Wait()
			method, path, _ := strings.Cut(request, " ")
			reply := httptest.NewRecorder()
			simbahttp.Handler(client).ServeHTTP(reply, httptest.NewRequest(method, path, nil))
			if reply.Code != code || !strings.Contains(reply.Body.String(), part) {
				t.Errorf("%s: %d %s; want %d with %s", request, reply.Code, reply.Body, code, part)
			}
		}
		expect("GET /actuator/health", 200, `{"status":"UP","details":{"session":{"id":"`)
		if err := client.Election("a:b").Start(simba.Callbacks{}); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		leader := fmt.Sprintf(`{"name":"a:b","kind":"ELECTION","status":"LEADER","token":%d,"remainingMillis":14950}`, client.Snapshot().Elections[0].Token)
		expect("GET /actuator/simba", 200, `"status":"LIVE","validForMillis":14950,"notLiveForMillis":0},"elections":[`+leader+`]}`)
		expect("GET /actuator/simba/a:b", 200, leader)
		expect("GET /actuator/simba/A:B", 404, "")
		expect("POST /actuator/simba", 405, "")

		store.down.Store(true)
		time.Sleep(lease / 2)
		expect("GET /actuator/health", 200, `"SUSPENDED"`)
		time.Sleep(lease * 3 / 2)
		expect("GET /actuator/health", 503, `{"status":"DOWN","details":{"session":{"id":null,"status":"OPENING"`)
		expect("GET /actuator/simba/a:b", 200, `"status":"CANDIDATE","token":0,"remainingMillis":0`)
		expect("GET /livez", 200, `{"status":"UP"}`)

		store.down.Store(false)
		go client.Group("g", 3).Run(t.Context(), func(context.Context, *simba.Term, int) error { return nil }) //nolint:errcheck // ends with the client
		time.Sleep(2 * lease)
		expect("GET /actuator/health", 200, `"groups":[{"name":"g","status":"LEADER","partitions":3,"held":3,"members":1}]`)
	})
}

func TestHealthExplainsARecoveryAndStaysUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		if _, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute, Loss: &backend.Loss{}}); err != nil {
			t.Fatal(err)
		}
		client, err := simba.New(store, simba.WithDrift(0), simba.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		time.Sleep(time.Second + time.Millisecond)
		reply := httptest.NewRecorder()
		simbahttp.Health(client).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		for _, part := range []string{`"recovery":{"cause":"writes_lost","explanation":"the store may have lost writes`, `"remainingMillis":59000}`} {
			if reply.Code != http.StatusOK || !strings.Contains(reply.Body.String(), part) {
				t.Errorf("got %d %s, want 200 with %s", reply.Code, reply.Body, part)
			}
		}
	})
}
