package statuspage_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/assign"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/testing/testserver"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `directory`")

func TestInBrowser(t *testing.T) {
	path, err := testserver.Program{Name: "chromium"}.Find()
	testserver.Check(t, err)
	// chromedp adds --no-sandbox for root alone.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	must(t, chromedp.Do(browser))

	checks := map[string]func(*tab, *store){
		"markup stays text": checkMarkup, "filter": checkFilter, "refresh": checkRefresh, "outages": checkOutages,
		"unowned partitions": checkUnowned, "10,000 leases": checkManyLeases,
		"back": checkBack, "rows keep the focus": checkRowsKeepFocus, "another store": checkAnotherStore,
	}
	for name, start := range realStores {
		checks["an operator on "+name] = func(t *tab, _ *store) { checkOperator(t, name, start(t.T)) }
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A tab behind another would be hidden, and not refresh.
			ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
			defer closeTab()
			must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1100, 760)))
			ctx, cancel := context.WithTimeout(ctx, 4*time.Minute)
			defer cancel()
			check(&tab{T: t, ctx: ctx}, newStore(t))
		})
	}
}

type tab struct {
	*testing.T
	ctx context.Context
}

func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	must(t.T, chromedp.Do(t.ctx, steps...))
}

func (t *tab) open(handler http.Handler) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.do(chromedp.Navigate(server.URL))
}

func evaluate[T any](t *tab, expression string) T {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(t.T, err)
	return value
}

// each evaluates an expression for every element e that matches.
func (t *tab) each(selector, expression string) []string {
	t.Helper()
	return evaluate[[]string](t, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => String(%s))", selector, expression))
}

// await waits until each part holds for the visible text.
func (t *tab) await(parts ...string) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		text := evaluate[string](t, "document.body.innerText")
		if !slices.ContainsFunc(parts, func(part string) bool { return !holds(text, part) }) {
			return
		}
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %q in\n%s", parts, text)
		}
	}
}

// awaitTrue rides out a page that is being replaced.
func (t *tab) awaitTrue(expression string) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(t.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s (%v) in\n%s", expression, err, evaluate[string](t, "document.body.innerText"))
		}
	}
}

func (t *tab) scheme(name string) {
	_, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
	})
	must(t.T, err)
}

func (t *tab) photograph(name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		t.scheme(scheme)
		t.do(chromedp.Evaluate[chromedp.Void]("scrollTo(0, 0)"))
		picture, err := chromedp.Run(t.ctx, chromedp.CaptureScreenshot())
		must(t.T, err)
		must(t.T, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o644))
	}
}

func checkMarkup(t *tab, s *store) {
	const markup = `'></title><b/id=injected>&amp;<script>document.title='ran'</script>`
	now := time.Now()
	plant := func(name string) {
		s.node(markup, markup, markup, "pid", markup, "note", "a\u202eb\x1b[31m").hold(name+markup).
			join(name+"-small"+markup, 2, 0).join(name+"-large", 300, 0).
			record(name+"-job", calendar.Record{Schedule: markup, Host: markup, Tick: now, Attempt: 1, Outcome: calendar.Completed})
	}
	// The first comes with the page, and the second with a refresh.
	plant("first")
	t.open(s.handler())
	plant("second")
	t.do(chromedp.SendKeys(chromedp.CSS("input"), markup[:12]))
	for range 2 {
		t.await("first"+markup, "second"+markup, `"`+markup+`"="`+markup+`"`, `note="a\u202eb\x1b[31m"`)
		if found := t.each("#injected, body script", "e.outerHTML"); len(found) > 0 || evaluate[string](t, "document.title") != "Simba status" {
			t.Errorf("text became markup: %q", found)
		}
		t.do(chromedp.Reload())
	}
	t.photograph("markup")

	if evaluate[bool](t, `try { document.body.innerHTML = "<p>"; true } catch { false }`) {
		t.Error("the policy lets a script make markup from a string")
	}
}

func checkFilter(t *tab, s *store) {
	s.node("web-1").hold("invoices")
	s.node("web-2").hold("exports")
	t.open(s.handler())
	t.await("invoices", "exports")
	t.do(chromedp.SendKeys(chromedp.CSS("input"), "VOICE"))
	t.await("invoices", "web-1", "!exports", "!web-2")
	t.do(chromedp.Reload())
	t.await("invoices", "!exports")
	t.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("input").select()`), chromedp.SendKeys(chromedp.CSS("input"), "\b"))
	t.await("invoices", "exports")
}

func checkRefresh(t *tab, s *store) {
	s.node("web-1").hold("billing")
	leaver := s.node("web-2").hold("exports")
	t.open(s.handler())
	t.await("billing", "exports")
	t.do(chromedp.Evaluate[chromedp.Void](`getSelection().selectAllChildren(document.querySelector("#leases tbody th"))`))

	must(t.T, leaver.Close(t.Context()))
	s.node("web-3").hold("reports")
	t.await("billing", "reports", "web-3", "!exports", "!web-2")
	if selected := evaluate[string](t, "getSelection().toString()"); selected != "billing" {
		t.Errorf("after a refresh the selection is %q", selected)
	}
}

func checkOutages(t *tab, s *store) {
	s.node("web-1").hold("billing").join("shards", 4, 0, 1, 2, 3)
	var gone atomic.Bool
	handler := s.handler()
	t.open(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gone.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.await("billing", "!unreachable", "!does not answer")

	s.onList(refuse)
	t.await("The store is unreachable. connection refused", "Out of date", "billing")
	t.photograph("outage")
	gone.Store(true)
	t.await("simba serve does not answer", "billing")
	s.onList(nil)
	gone.Store(false)
	t.await("billing", "!unreachable", "!Out of date", "!does not answer")
}

// spread gives a group's partitions to the nodes, but for those that are to have no owner.
func spread(nodes []node, group string, count int, unowned ...int) {
	held, names := make([][]int, len(nodes)), make([]string, len(nodes))
	for i := range nodes {
		names[i] = strconv.Itoa(i)
	}
	for partition, owner := range assign.Even(count, names) {
		if !slices.Contains(unowned, partition) {
			held[owner] = append(held[owner], partition)
		}
	}
	for i, n := range nodes {
		n.join(group, count, held[i]...)
	}
}

func checkUnowned(t *tab, s *store) {
	nodes := []node{s.node("web-1", "pid", "4117", "zone", "a"), s.node("web-2", "pid", "902", "zone", "b"), s.node("web-3", "pid", "2260", "zone", "c")}
	spread(nodes, "orders", 30, 7, 19)
	spread(nodes[:2], "search-index", 24)
	hour := time.Now().Truncate(time.Hour)
	nodes[0].record("invoices", calendar.Record{
		Schedule: "0 * * * * UTC", Tick: hour, NextTick: hour.Add(time.Hour), Attempt: 1, Outcome: calendar.Completed, DurationMillis: 41300, Host: "web-1",
	})
	nodes[2].hold("migrations").record("backup", calendar.Record{
		Schedule: "0 * * * * UTC", Tick: hour, NextTick: hour.Add(time.Hour), Attempt: 2, Outcome: calendar.Failed, DurationMillis: 870, Host: "web-3",
	})
	t.open(s.handler())
	t.await("2 unowned: 7, 19")
	t.photograph("page")

	for _, scheme := range []string{"light", "dark"} {
		t.scheme(scheme)
		const cells = ".group:first-child .grid li"
		owners, colours := t.each(cells, "e.title"), t.each(cells, "getComputedStyle(e).backgroundColor")
		if len(owners) != 30 || owners[7] != "no owner" || owners[19] != "no owner" {
			t.Fatalf("the owners are %q", owners)
		}
		for a := range owners {
			for b := range a {
				if (owners[a] == owners[b]) != (colours[a] == colours[b]) {
					t.Fatalf("%s: %s is %s, and %s is %s", scheme, owners[a], colours[a], owners[b], colours[b])
				}
			}
		}
	}
	elsewhere := evaluate[[]string](t, `performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`)
	if len(elsewhere) > 0 {
		t.Errorf("the page loaded %q", elsewhere)
	}
}

func checkManyLeases(t *tab, s *store) {
	var nodes []node
	for i := range 5 {
		nodes = append(nodes, s.node("worker-"+strconv.Itoa(i)))
	}
	spread(nodes, "tenants", 10_000, 1234, 8765)
	nodes[0].hold("upgrade", "vacuum")
	t.open(s.handler())
	t.await("1–50 of 10,000", "2 unowned: 1234, 8765", "vacuum")
	t.photograph("large")
	if elements := evaluate[int](t, `document.querySelectorAll("*").length`); elements > 1000 {
		t.Errorf("the page has %d elements", elements)
	}
	paths := t.each("svg path:not(.halo)", `e.getAttribute("d")`)
	if cells := strings.Count(strings.Join(paths, ""), "M"); cells != 10_000 || paths[len(paths)-1] != "M114 7h.8M125 54h.8" {
		t.Errorf("%d cells are drawn, and the unowned ones as %q", cells, paths[len(paths)-1])
	}

	_, err := chromedp.RunResponse(t.ctx, chromedp.Click(chromedp.CSS("#leases [rel=next]")))
	must(t.T, err)
	t.await("51–100 of 10,000", "!vacuum")
	t.do(chromedp.SendKeys(chromedp.CSS("input"), "tenants.9999"))
	t.await("tenants.9999", "!of 10,000")
	held, err := s.Holders(t.Context(), backend.HoldersRequest{Names: []string{"tenants.9999"}, Metadata: true})
	must(t.T, err)
	if hosts := t.each("#leases tbody bdi", "e.textContent"); !slices.Equal(hosts, []string{held.Holders["tenants.9999"].Metadata["host"]}) {
		t.Errorf("the holders shown are %q, and the store has %+v", hosts, held)
	}
}
