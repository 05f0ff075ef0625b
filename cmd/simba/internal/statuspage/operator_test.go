package statuspage_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	_ "github.com/simba-go/simba/backend/redis/goredis"
	_ "github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
	"github.com/simba-go/simba/cmd/simba/internal/statuspage"
	"github.com/simba-go/simba/internal/testing/faultlink"
	"github.com/simba-go/simba/internal/testing/testserver"
)

var realStores = map[string]func(*testing.T) string{
	"SQLite": func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "simba.db") },
	"Redis": func(t *testing.T) string {
		return "redis://" + testserver.StartForTest(t, testserver.Redis()).Addr() + "?recovery-wait=0"
	},
	"ZooKeeper": func(t *testing.T) string {
		return "zookeeper://" + testserver.StartForTest(t, testserver.ZooKeeper(testserver.ZooKeeperOptions{MaxSession: time.Minute})).Addr()
	},
}

func newClient(t *testing.T, store backend.Backend, host, pid string) *simba.Client {
	// A node that is killed shows as late for most of a lease.
	client, err := simba.New(store, simba.WithLogger(slog.New(slog.DiscardHandler)), simba.WithMetadata(map[string]string{"host": host, "pid": pid}),
		simba.WithLeaseDuration(time.Minute), simba.WithRenewInterval(2*time.Second), simba.WithDrainTimeout(time.Second))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (t *tab) press(row, label, answer string) {
	t.Helper()
	button := fmt.Sprintf(`[...document.querySelectorAll('%s button')].find(b => b.textContent == %q)`, row, label)
	t.awaitTrue(button + "?.click() ?? document.querySelector('dialog').open")
	t.do(chromedp.Click(chromedp.CSS("#confirm")))
	t.await(answer)
	t.do(chromedp.Click(chromedp.CSS("#cancel")))
}

// checkOperator does on a real store what an operator would.
func checkOperator(t *tab, name, url string) {
	store, err := backend.Open(url)
	must(t.T, err)
	t.Cleanup(func() { _ = store.Close() })
	config := statuspage.Config{Store: store.(backend.Lister), StoreURL: url, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)}
	t.open(statuspage.Handler(t.Context(), config))
	t.await("This store is empty", "simba doctor")
	t.photograph(name + "-empty")

	var runs atomic.Int32
	doomed := faultlink.New(store)
	for i, on := range []backend.Backend{store, store, doomed} {
		client := newClient(t.T, on, "vm", fmt.Sprint(4101+i))
		go func() {
			_ = client.Group("shards", 12).Run(t.Context(), func(context.Context, *simba.Term, int) error { return nil })
		}()
		if on == backend.Backend(doomed) {
			continue
		}
		go func() {
			_ = client.Election("relay").Run(t.Context(), func(context.Context, *simba.Term) error { return nil })
		}()
		go func() {
			_ = client.Election("backup").Schedule(t.Context(), simba.Every(1000*24*time.Hour), func(ctx context.Context, _ *simba.Term) error {
				time.Sleep(time.Duration(runs.Load()+1) * 40 * time.Millisecond)
				if runs.Add(1) < 3 {
					return nil
				}
				simba.KeepOutput(ctx, "pg_dump: error: <b>no space</b> left on device\n")
				return errors.New("the command exited with status 3")
			})
		}()
		go func() { _, _ = client.Lock("migrations").Acquire(t.Context()) }()
	}
	t.await("vm pid 4103 holds", "simba handover relay", "simba trigger backup", "waits: vm pid 410")
	if buttons := t.each("main button", "e.textContent"); len(buttons) > 0 {
		t.Errorf("a page that may not act has the buttons %q", buttons)
	}

	config.Client = newClient(t.T, store, "desk", "1")
	t.open(statuspage.Handler(t.Context(), config))
	for range 3 {
		t.press("#jobs", "Run now", "Asked for a run of backup.")
	}
	t.await("the last run failed: the command exited with status 3", "simba history backup")
	t.press("#jobs", "Pause", "Paused backup.")
	t.await("paused")
	t.press("#jobs", "Resume", "Resumed backup.")
	t.await("!paused")
	before, _, err := config.Client.Election("relay").Leader(t.Context())
	must(t.T, err)
	t.press(`#elections [data-key="relay"]`, "Hand over", "Handed relay over.")
	if after, _, _ := config.Client.Election("relay").Leader(t.Context()); after.Session == before.Session {
		t.Errorf("relay is still with %+v", after)
	}

	doomed.Fail()
	t.awaitTrue(`[...document.querySelectorAll(".legend li")].some(e => /4103 missed a renewal/.test(e.innerText))`)
	t.photograph(name + "-board")
	t.do(chromedp.EmulateViewport(390, 760))
	if edges := t.each("#jobs tbody :is(th, td):nth-child(-n+3)", "e.getBoundingClientRect().right <= 390 && e.offsetWidth > 0"); !slices.Equal(edges, []string{"true", "true", "true"}) {
		t.Errorf("whether name, outcome and next run are on a narrow screen: %q", edges)
	}
	t.photograph(name + "-narrow")
	t.do(chromedp.EmulateViewport(1100, 760))
	_, err = chromedp.RunResponse(t.ctx, chromedp.Click(chromedp.CSS("#jobs tbody a")))
	must(t.T, err)
	t.await("History of backup", "<b>no space</b> left", "!shards")
	t.awaitTrue(`[...document.querySelectorAll(".chart rect")].map(e => e.className.baseVal).join() == "completed,completed,failed"`)
	t.photograph(name + "-job")
}

func checkBack(t *tab, s *store) {
	s.node("web-1", "pid", "4117").hold("invoices")
	s.node("web-2", "pid", "902").hold("exports")
	t.open(s.handler())
	t.do(chromedp.SendKeys(chromedp.CSS("input"), "4117"))
	t.await("invoices", "!exports")
	_, err := chromedp.RunResponse(t.ctx, chromedp.Click(chromedp.CSS("#leases tbody a")))
	must(t.T, err)
	t.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("input").select()`), chromedp.SendKeys(chromedp.CSS("input"), "\b"))
	t.await("invoices", "exports")
	t.do(chromedp.Evaluate[chromedp.Void](`history.back()`))
	t.awaitTrue(`location.search == "?q=4117" && document.querySelector("input")?.value == "4117" && !document.body.innerText.includes("exports")`)
}

func checkRowsKeepFocus(t *tab, s *store) {
	s.node("web-2").hold("exports")
	t.open(s.handler())
	t.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("#leases tbody a").focus(); getSelection().selectAllChildren(document.querySelector("#leases tbody th"))`))
	s.node("web-1").hold("billing").join("shards", 1, 0)
	t.await("billing", "shards")
	if got := evaluate[string](t, `document.activeElement.closest("tr")?.cells[0].innerText + " " + getSelection()`); got != "exports exports" {
		t.Errorf("the focus and the selection are on %q", got)
	}
}

func checkAnotherStore(t *tab, s *store) {
	var handler atomic.Pointer[http.Handler]
	handler.Store(new(s.handler()))
	t.open(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load()).ServeHTTP(w, r) }))
	t.await("db/shop")
	config := s.config()
	config.StoreURL = "redis://cache"
	s.onList(func(context.Context, *backend.ListResult) error { return backend.Refused(errors.New("WRONGPASS")) })
	handler.Store(new(statuspage.Handler(t.Context(), config)))
	t.await("redis://cache", "refuses this login", "WRONGPASS", "!db/shop", "!unreachable")
}

func TestOnlyThePageCanPressItsButtons(t *testing.T) {
	s := newStore(t)
	config := s.config()
	config.Client = newClient(t, s.Backend, "desk", "1")
	handler := statuspage.Handler(t.Context(), config)
	token := regexp.MustCompile(`data-token="(\w+)"`).FindStringSubmatch(request(handler, http.MethodGet, "http://localhost/").Body.String())[1]
	for name, c := range map[string]struct {
		handler           http.Handler
		host, site, token string
		want              int
	}{
		"the page, for an unknown job":  {handler, "localhost", "same-origin", token, http.StatusConflict},
		"another site":                  {handler, "localhost", "cross-site", token, http.StatusForbidden},
		"another port of this host":     {handler, "localhost", "same-site", token, http.StatusForbidden},
		"a form, which has no token":    {handler, "localhost", "", "", http.StatusForbidden},
		"a name that points here":       {handler, "other.example", "same-origin", token, http.StatusForbidden},
		"a page without allowed action": {s.handler(), "localhost", "same-origin", "", http.StatusNotFound},
	} {
		r := httptest.NewRequest(http.MethodPost, "http://"+c.host+"/actions", strings.NewReader("verb=pause&name=typo"))
		r.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {c.site}, "X-Simba-Token": {c.token}}
		response := httptest.NewRecorder()
		if c.handler.ServeHTTP(response, r); response.Code != c.want {
			t.Errorf("%s: status %d, want %d", name, response.Code, c.want)
		}
	}
}
