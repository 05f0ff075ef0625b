// Package simbahttp serves a client's status and health, at the paths and in the
// JSON of Simba's Spring Boot Actuator. No handler calls the store, so they answer
// at once in an outage. They have no authentication.
//
// Every function takes a nil client, for a program in which Simba is switched
// off: that has no session, and is healthy.
package simbahttp

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/simba-go/simba"
)

// Handler serves GET and HEAD for these paths, and 404 for any other:
//
//	/actuator/simba       [Status]
//	/actuator/simba/NAME  one election of it, or 404
//	/actuator/health      [Health]
//	/livez                [Live]
func Handler(client *simba.Client) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /actuator/simba", Status(client))
	mux.Handle("GET /actuator/simba/{name}", oneElection(client))
	mux.Handle("GET /actuator/health", Health(client))
	mux.Handle("GET /livez", Live())
	return mux
}

// Status describes the client's session, elections and groups, at any path.
func Status(client *simba.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, describe(snapshot(client)))
	})
}

// Health answers UP with 200, or DOWN with 503 once the session has not been live
// for longer than a lease. A client that leads nothing is healthy.
func Health(client *simba.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s := snapshot(client)
		code, body := http.StatusOK, health{Status: up, Details: new(describe(s))}
		if !s.Session.Healthy {
			code, body.Status = http.StatusServiceUnavailable, down
		}
		reply(w, code, body)
	})
}

// Live always answers 200. Use it for a liveness probe: with [Health] there, an
// outage of the store would restart every replica.
func Live() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, health{Status: up}) })
}

func oneElection(client *simba.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, e := range snapshot(client).Elections {
			if e.Name == r.PathValue("name") {
				reply(w, http.StatusOK, describeElection(e))
				return
			}
		}
		http.NotFound(w, r)
	})
}

func snapshot(client *simba.Client) simba.Snapshot {
	if client == nil {
		return simba.Snapshot{Session: simba.SessionSnapshot{State: simba.SessionClosed, Healthy: true}}
	}
	return client.Snapshot()
}

func reply[Body status | election | health](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func capitals[T ~string](word T) string { return strings.ToUpper(string(word)) }
