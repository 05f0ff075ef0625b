//go:build unix

package e2e_test

import (
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func startEtcd(t *testing.T) server {
	s := testserver.StartForTest(t, testserver.Etcd())
	testserver.Check(t, testserver.RequireEtcdLogin(t.Context(), s, "app", password, "/shop/"))
	urlOf := func(login, prefix string) string { return "etcd://" + login + s.Addr() + prefix }
	url := urlOf("app:"+password+"@", "/shop")
	return server{
		Server: s, url: url,
		refused: map[string]string{
			"authentication failed": urlOf("app:not-"+password+"@", "/shop"),
			"readwrite":             urlOf("app:"+password+"@", "/other"),
			"the password of one":   urlOf("", "/shop"),
		},
		more: func(t *testing.T) {
			t.Run("doctor", func(t *testing.T) {
				e2e.NewSiteOn(t, url).Run("doctor", "--lease-duration", "10m", "--connect-timeout", "1m").WantExit(0).
					AwaitOutput("its version is safe: 3.").AwaitOutput("hear of a release").AwaitOutput("never been compacted").
					AwaitOutput("grants 10m0s for a lease of 10m0s").AwaitOutput("etcd tells no time")
			})
		},
	}
}
