package recipes

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/simba-go/simba"
)

func toLeader(ctx context.Context, election *simba.Election, local http.Handler) http.Handler {
	var leader atomic.Pointer[simba.Holder]
	go func() {
		for holder, led := range election.Observe(ctx) {
			if led {
				leader.Store(&holder)
			} else {
				leader.Store(nil)
			}
		}
	}()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch holder := leader.Load(); {
		case holder != nil && holder.Self:
			local.ServeHTTP(w, r)
		case holder != nil && r.Header.Get("X-Forwarded-To-Leader") == "":
			r.Header.Set("X-Forwarded-To-Leader", "1") // two nodes may disagree for a moment
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: holder.Metadata["address"]}).ServeHTTP(w, r)
		default:
			http.Error(w, "there is no leader just now", http.StatusServiceUnavailable)
		}
	})
}
