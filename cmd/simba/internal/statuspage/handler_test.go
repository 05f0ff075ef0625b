package statuspage_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/statuspage"
	"github.com/simba-go/simba/internal/engine/calendar"
)

func request(handler http.Handler, method, url string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(method, url, nil))
	return response
}

var tags = regexp.MustCompile(`<[^>]*>`)

// words is the page's text, with one space wherever it has a tag.
func words(handler http.Handler, query string) string {
	page := request(handler, http.MethodGet, "http://localhost/"+query).Body.String()
	return strings.Join(strings.Fields(tags.ReplaceAllString(page, " ")), " ")
}

// holds says that the text has the part, or lacks it if it begins with '!'.
func holds(text, part string) bool {
	part, unwanted := strings.CutPrefix(part, "!")
	return strings.Contains(text, part) != unwanted
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !holds(text, part) {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

func TestViewersShareReads(t *testing.T) {
	for _, c := range []struct {
		name    string
		listing time.Duration
		err     error
		want    int
	}{
		{name: "quick", want: 60},
		{name: "failing", err: errors.New("refused"), want: 60},
		{name: "slow", listing: 5 * time.Second, want: 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStore(t)
				s.onList(func(context.Context, *backend.ListResult) error { time.Sleep(c.listing / 2); return c.err })
				handler := s.handler()
				var viewers sync.WaitGroup
				end := time.Now().Add(time.Minute)
				for viewer := range 10 {
					viewers.Go(func() {
						for ; time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
							request(handler, http.MethodGet, fmt.Sprint("http://localhost/?q=", viewer))
						}
					})
				}
				viewers.Wait()
				time.Sleep(time.Hour) // Nobody looks.
				if got := s.listCount(); got != c.want {
					t.Errorf("a minute of viewing cost %d listings, want %d", got, c.want)
				}
			})
		})
	}
}

func TestHangingStoreKeepsNobodyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		s.node("web-1").hold("billing")
		handler := s.handler()
		wantText(t, words(handler, ""), "billing web-1 1 1 h 0 min", "!Out of date")

		time.Sleep(time.Minute)
		s.onList(func(ctx context.Context, _ *backend.ListResult) error {
			<-ctx.Done()
			time.Sleep(time.Minute) // as a driver that overruns its context
			return ctx.Err()
		})
		wantText(t, words(handler, ""), "The store has not answered for 2.0 s", "Out of date: last read 1 min 2 s ago", "billing web-1")
		time.Sleep(30 * time.Second)
		wantText(t, words(handler, ""), "The store has not answered for 32.0 s")
		time.Sleep(38*time.Second + time.Millisecond)
		wantText(t, words(handler, ""), "The store is unreachable. context deadline exceeded", "billing web-1")
		if got := s.listCount(); got != 2 {
			t.Errorf("%d listings, want 2: none may begin beside one that hangs", got)
		}
	})
}

func TestStoreThatWasNeverReadIsNotShownAsEmpty(t *testing.T) {
	s := newStore(t)
	wantText(t, words(s.handler(), ""), "This store is empty.", "postgres://app:xxxxx@db/shop", "!hunter2", "!unreachable")
	s.onList(refuse)
	wantText(t, words(s.handler(), ""), "The store is unreachable. connection refused", "!hunter2", "!empty")
}

func TestOnlyOurHostNamesAreServed(t *testing.T) {
	s := newStore(t)
	config := s.config()
	config.Hosts = []string{"simba.example"}
	checked := statuspage.Handler(t.Context(), config)
	config.AnyHost = true
	open := statuspage.Handler(t.Context(), config)
	for host, want := range map[string]int{
		"localhost": 200, "LOCALHOST:7470": 200, "127.0.0.1:7470": 200, "[::1]:7470": 200, "Simba.example:443": 200,
		"other.example:7470": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403, "a.simba.example": 403,
	} {
		response := request(checked, http.MethodGet, "http://"+host+"/")
		if response.Code != want || strings.Contains(response.Body.String(), "db/shop") != (want == 200) {
			t.Errorf("%s: status %d, want %d", host, response.Code, want)
		}
		if got := request(open, http.MethodGet, "http://"+host+"/").Code; got != http.StatusOK {
			t.Errorf("%s: status %d with AnyHost", host, got)
		}
	}
}

func TestOnlyThePageIsServed(t *testing.T) {
	handler := newStore(t).handler()
	for line, want := range map[string]int{
		"GET /": 200, "HEAD /": 200, "GET /page.js": 200, "GET /page.css": 200, "GET /icon.svg": 200,
		"GET /page.html": 404, "GET /assets/": 404, "POST /": 405, "DELETE /": 405,
	} {
		method, path, _ := strings.Cut(line, " ")
		response := request(handler, method, "http://localhost"+path)
		if response.Code != want {
			t.Errorf("%s: status %d, want %d", line, response.Code, want)
		}
		wantText(t, response.Header().Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "!unsafe")
	}
}

func TestJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, now := newStore(t), time.Now()
		s.node("web-1").
			record("fine", calendar.Record{
				Schedule: "@hourly", Tick: now.Add(-time.Minute), NextTick: now.Add(59 * time.Minute),
				Attempt: 1, Outcome: calendar.Completed, DurationMillis: 1500, Host: "web-1",
			}).
			record("late", calendar.Record{
				Schedule: "@daily", Tick: now.Add(-26 * time.Hour), NextTick: now.Add(-2 * time.Hour), LastSuccess: now.Add(-50 * time.Hour),
				Attempt: 3, Outcome: calendar.Failed, DurationMillis: 20, Host: "web-2",
			})
		wantText(t, words(s.handler(), ""), "Jobs 2 1 in trouble",
			"late the last run failed simba history late",
			"late @daily failed attempt 3 last success 2 d 2 h ago 1999-12-31 22:00:00 2 h 0 min ago overdue 1999-12-30 22:00:00 1 d 2 h ago 20 ms web-2 simba trigger late",
			"fine @hourly completed 2000-01-01 00:59:00 in 59 min 0 s 1999-12-31 23:59:00 1 min 0 s ago 1.5 s web-1")
	})
}

func TestUnusualGroups(t *testing.T) { synctest.Test(t, checkUnusualGroups) }

func checkUnusualGroups(t *testing.T) {
	s := newStore(t)
	s.node("old").join("resized", 2, 0).join("absurd", math.MaxInt32)
	s.node("new").join("resized", 3, 2)
	s.node("leaver").hold("resized.1")
	s.node("jvm").join("undeclared", 0, 0, 2)
	wantText(t, words(s.handler(), ""),
		"resized 3 partitions the members disagree on the count 0 1 2 leaver holds 1, has left new holds 1, declares 3 old holds 1, declares 2",
		"undeclared no member declares the partition count 1 unowned: 1 0 1 2 jvm holds 2",
		"absurd 65,536 partitions 65,536 unowned: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, …")
}

func TestColoursStayWhenAMemberLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		leaver := s.node("vm", "pid", "1").join("shards", 3, 0)
		s.node("vm", "pid", "2").join("shards", 3, 1)
		s.node("vm", "pid", "3").join("shards", 3, 2)
		handler := s.handler()
		const cells = `<li class="c1" title="vm pid 2">1</li><li class="c2" title="vm pid 3">2</li>`
		wantText(t, request(handler, http.MethodGet, "http://localhost/").Body.String(), cells)
		must(t, leaver.Close(t.Context()))
		time.Sleep(time.Minute)
		wantText(t, request(handler, http.MethodGet, "http://localhost/").Body.String(), cells, "!pid 1")
	})
}

func TestWhatAStoreCannotTell(t *testing.T) {
	s := newStore(t)
	s.onList(func(_ context.Context, listed *backend.ListResult) error {
		listed.Holders = map[string]backend.Holder{"billing": {Session: "0100005f3a9c0007", Token: 1<<60 + 1}}
		listed.Damaged = map[string]error{"broken": errors.New("its token is no number")}
		return nil
	})
	wantText(t, words(s.handler(), ""), "billing – 1152921504606846977 – – 3a9c0007", "1 damaged", "broken its token is no number")
}

func TestFilterAndPages(t *testing.T) {
	s := newStore(t)
	web, batch := s.node("web-1").join("shards", 120).hold("Upgrade"), s.node("batch-1").hold("export")
	for partition := range 120 {
		web.join("shards", 120, partition)
	}
	handler := s.handler()
	for query, parts := range map[string][]string{
		"":                    {"1–50 of 122", "Upgrade", "export", "shards.47 ", "!shards.48"},
		"?leases=2":           {"51–100 of 122", "shards.48", "!export"},
		"?leases=99999999999": {"101–122 of 122"},
		"?leases=-1":          {"1–50 of 122"},
		"?leases=x":           {"1–50 of 122"},
		"?q=+upGRADE+":        {"Upgrade", web.ID(), "!shards", "!batch-1"},
		"?q=shards.119":       {"shards 120 partitions", "Leases 1 ", "!export"},
		"?q=batch":            {"export", batch.ID(), "!web-1"},
		"?q=" + web.ID():      {"shards 120 partitions", "Leases 121 ", "!batch-1"},
		"?q=nothing":          {"No held lease matches the filter.", "!web-1"},
	} {
		t.Run(query, func(t *testing.T) { wantText(t, words(handler, query), parts...) })
	}
}

func TestARecoveryIsExplained(t *testing.T) {
	s := newStore(t)
	s.onList(func(_ context.Context, res *backend.ListResult) error {
		res.Recovery = backend.Recovery{Cause: backend.CauseWritesLost, Remaining: 9 * time.Second}
		return nil
	})
	wantText(t, words(s.handler(), ""), "Recovering:", "grants nothing for another 9s")
}
