//go:build unix

package e2e_test

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

var pageAddress = regexp.MustCompile(`url=http://(\S+)/ `)

// statusPage is a running "simba serve".
type statusPage struct {
	*e2e.Process
	t       *testing.T
	address string
}

func startStatusPage(t *testing.T, s *e2e.Site, flags ...string) statusPage {
	p := s.Start(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...).AwaitOutput(" store=")
	return statusPage{Process: p, t: t, address: pageAddress.FindStringSubmatch(p.Stderr())[1]}
}

// await asks for the page under a host name until the answer holds the text.
func (p statusPage) await(host, text string) {
	p.t.Helper()
	e2e.Await(p.t, "a page with "+text, func() bool {
		request, _ := http.NewRequest(http.MethodGet, "http://"+p.address, nil)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			p.t.Fatal(err)
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil || strings.Contains(string(page), password) {
			p.t.Fatalf("the page is cut short (%v) or shows the password:\n%s", err, page)
		}
		return strings.Contains(string(page), text)
	})
}

func TestServeGoesOnThroughAnOutage(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	s := e2e.NewSiteOn(t, server.url)
	proxy, url := server.behindProxy(t)
	page := startStatusPage(t, s, "--store", url, "--connect-timeout", "1s")
	page.await("localhost", "This store is empty.")
	s.AwaitSessions(0)

	holder := s.StartProbe("lock billing --metadata host=<web-1>")
	page.await("localhost", "&lt;web-1&gt;")
	proxy.Hold(faultproxy.Both)
	page.await("localhost", "The store is unreachable.")
	holder.Signal(syscall.SIGTERM).WantExit(0)
	proxy.Heal()
	page.await("localhost", "This store is empty.")

	proxy.Hold(faultproxy.Both)
	wantNoPassword(t, page.Signal(syscall.SIGTERM).WantExit(0).WantMessage("the store cannot be read", "the store can be read again"))

	refused := startStatusPage(t, s, "--store", withWrongPassword(server.url))
	refused.await("localhost", "WRONGPASS")
	wantNoPassword(t, refused.Signal(syscall.SIGINT).WantExit(0))
}

func TestServeListensAsTold(t *testing.T) {
	s := parallelSite(t)
	page := startStatusPage(t, s, "--allow-host", "simba.example")
	page.await("simba.example", "This store is empty.")
	page.await("other.example", "not served under this host name")
	startStatusPage(t, s).await("simba.example", "not served under this host name")

	s.Run("serve", "--help").WantExit(0).AwaitOutput(`(default "127.0.0.1:7470")`)
	s.Run("serve", "--listen", page.address).WantExit(64).WantMessage("--listen", "in use")
	s.Run("serve", "--listen", "").WantExit(64).WantMessage("--listen is empty")
	s.Run("serve", "--allow-host", "https://simba.example").WantExit(64).WantMessage("no scheme or port")
}
