// Package simbahttp serves a client's status and health, at the paths and in the
// JSON of Simba's Spring Boot Actuator. Only [Leader] calls the store, and briefly, so
// they answer in an outage too. They have no authentication.
//
// Every function takes a nil client, for a program in which Simba is switched
// off: that has no session, and is healthy.
package simbahttp

import (
	"net/http"
	"slices"
	"strings"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/report/leadercheck"
)

// Handler serves GET and HEAD for these paths, and 404 for any other:
//
//	/actuator/simba       [Status]
//	/actuator/simba/NAME  one election, partition or lock of it, or 404; NAME is percent-encoded
//	/actuator/health      [Health]
//	/leader/NAME          [Leader]
//	/livez                [Live]
func Handler(client *simba.Client) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /actuator/simba", Status(client))
	mux.Handle("GET /actuator/simba/{name...}", oneElection(client))
	mux.Handle("GET /actuator/health", Health(client))
	mux.Handle("GET /livez", Live())
	mux.Handle(leadercheck.Pattern, Leader(client))
	return mux
}

// Leader suits a load balancer's check. It answers 200, with the token and the time left, while the
// client leads the election or holds the partition that the path value "name" gives. Otherwise it
// answers 503, with who does if the store says so within half a second.
func Leader(client *simba.Client) http.Handler { return leadercheck.Handler(client, nil) }

// Status describes the client's session, elections and groups, at any path.
func Status(client *simba.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		leadercheck.Reply(w, http.StatusOK, describe(snapshot(client)))
	})
}

// Health answers UP with 200, or DOWN with 503 once the session has not been live
// for longer than a lease, and while a failed health check keeps it from leading. A client that leads nothing is healthy.
func Health(client *simba.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s := snapshot(client)
		code, body := http.StatusOK, health{Status: up, Details: new(describe(s))}
		if !s.Session.Healthy || slices.ContainsFunc(s.Elections, func(e simba.ElectionSnapshot) bool { return e.Unhealthy != nil }) ||
			slices.ContainsFunc(s.Groups, func(g simba.GroupSnapshot) bool { return g.Unhealthy != nil }) {
			code, body.Status = http.StatusServiceUnavailable, down
		}
		leadercheck.Reply(w, code, body)
	})
}

// Live always answers 200. Use it for a liveness probe: with [Health] there, an
// outage of the store would restart every replica.
func Live() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { leadercheck.Reply(w, http.StatusOK, health{Status: up}) })
}

func oneElection(client *simba.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		for _, e := range listRoles(snapshot(client), name) {
			if e.Name == name {
				leadercheck.Reply(w, http.StatusOK, e)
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

func capitals[T ~string](word T) string { return strings.ToUpper(string(word)) }
