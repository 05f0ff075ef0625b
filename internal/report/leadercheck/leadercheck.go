// Package leadercheck answers a load balancer, or a program beside a sidecar, that asks whether this node leads.
package leadercheck

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/names"
)

// Pattern is where the handler belongs.
const Pattern = "GET /leader/{name...}"

// storeLimit keeps a standby's answer quick in an outage.
const storeLimit = 500 * time.Millisecond

type answer struct {
	Name            string `json:"name"`
	Leader          bool   `json:"leader"`
	Token           int64  `json:"token,omitzero"`
	RemainingMillis int64  `json:"remainingMillis,omitzero"`
	// Holder is nil if nobody leads, or the store does not say.
	Holder *holder `json:"holder"`
}

type holder struct {
	Session  string            `json:"session"`
	Token    int64             `json:"token"`
	Since    time.Time         `json:"since,omitzero"`
	Metadata map[string]string `json:"metadata"`
}

// Promise is given the time that a term has left, and says how much of it a caller may count on.
type Promise func(token int64, left time.Duration) time.Duration

// Handler answers 200 while the client leads the election or holds the partition, and otherwise 503.
// The client and the promise may be nil.
func Handler(client *simba.Client, promise Promise) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, a := http.StatusServiceUnavailable, answer{Name: r.PathValue("name")}
		if client != nil {
			token, left := termOf(client.Snapshot(), a.Name)
			if promise != nil && token != 0 {
				left = promise(token, left)
			}
			if a.Leader = token != 0 && left >= time.Millisecond; a.Leader {
				code, a.Token, a.RemainingMillis = http.StatusOK, token, left.Milliseconds()
			} else {
				a.Holder = holderOf(r.Context(), client, a.Name)
			}
		}
		Reply(w, code, a)
	})
}

// Reply writes JSON that nothing may cache.
func Reply[Body any](w http.ResponseWriter, code int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

// termOf leaves out a term that is being given up.
func termOf(s simba.Snapshot, name string) (token int64, left time.Duration) {
	for _, e := range s.Elections {
		if e.Name == name && e.Status == simba.StatusLeader {
			return e.Token, e.Remaining
		}
	}
	group, partition, _ := names.CutPartition(name)
	for _, g := range s.Groups {
		for _, held := range g.Held {
			if g.Name == group && held.Partition == partition && !held.Leaving {
				return held.Token, s.Session.ValidFor
			}
		}
	}
	return 0, 0
}

func holderOf(ctx context.Context, client *simba.Client, name string) *holder {
	ctx, cancel := context.WithTimeout(ctx, storeLimit)
	defer cancel()
	h, held, _ := client.Election(name).Leader(ctx)
	if !held {
		return nil
	}
	return &holder{Session: h.Session, Token: h.Token, Since: h.Since, Metadata: h.Metadata}
}
