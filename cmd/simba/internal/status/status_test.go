package status_test

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

type listing backend.ListResult

func (l listing) List(context.Context, backend.ListRequest) (backend.ListResult, error) {
	return backend.ListResult(l), nil
}

var busyStore = listing{
	Holders: map[string]backend.Holder{
		"bill.10":  {Session: "a", Token: 4, Remaining: 2 * time.Second},
		"bill.2":   {Session: "a", Token: 3, Remaining: 2 * time.Second},
		"bill.1":   {Session: "a", Token: 2, Remaining: 2 * time.Second},
		"billiard": {Session: "c", Token: 1 << 60},
	},
	Sessions: map[string]backend.SessionInfo{
		"a":   {Remaining: 2 * time.Second, Metadata: map[string]string{"host": "web-1", "pid": "7"}},
		"b":   {Remaining: 1540 * time.Millisecond},
		"c":   {},
		"jvm": {},
	},
	Members: map[string][]backend.Member{
		"bill":    {{Session: "jvm"}, {Session: "b"}, {Session: "a"}},
		"bill@12": {{Session: "a"}},
		"bill+12": {{Session: "a"}},
		"bill@4":  {{Session: "b"}},
	},
}

func forms(t *testing.T, store listing, name string) (text, encoded string) {
	t.Helper()
	s, err := status.Read(t.Context(), store, name)
	if err != nil {
		t.Fatal(err)
	}
	var asText, asJSON strings.Builder
	if err := s.WriteText(&asText); err != nil {
		t.Fatal(err)
	}
	if err := printable.WriteJSON(&asJSON, s); err != nil {
		t.Fatal(err)
	}
	return asText.String(), asJSON.String()
}

func TestTextOfOneGroup(t *testing.T) {
	got, _ := forms(t, busyStore, "bill")
	want := `LEASE    TOKEN  REMAINING  HOST   PID  SESSION  SINCE
bill.1   2      2s         web-1  7    a        -
bill.2   3      2s         web-1  7    a        -
bill.10  4      2s         web-1  7    a        -

SESSION  REMAINING  METADATA
a        2s         host=web-1 pid=7
b        1.5s       -
jvm      -          -

GROUP  MEMBER  PARTITIONS  HOLDS
bill   a       12          1-2,10
bill   b       4           -
bill   jvm     -           -

bill: the members disagree on the number of partitions
bill: no owner for 0,3-9,11
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestJSONFields(t *testing.T) {
	for name, want := range map[string]string{
		"nothing": `{"leases":[],"sessions":[],"groups":[],"jobs":[]}`,
		"billiard": `{"leases":[{"name":"billiard","token":1152921504606846976,"session":"c","remainingMillis":null,"metadata":{},"since":null,` +
			`"holders":[{"token":1152921504606846976,"session":"c","remainingMillis":null,"metadata":{},"since":null,"shared":false}],"waiters":[]}],` +
			`"sessions":[{"id":"c","remainingMillis":null,"metadata":{}}],"groups":[],"jobs":[]}`,
		"bill.2": `"session":"a","remainingMillis":2000,"metadata":{"host":"web-1","pid":"7"},"since":null,"holders"`,
		"": `"groups":[{"name":"bill","members":[{"session":"a","partitions":12},{"session":"b","partitions":4},` +
			`{"session":"jvm","partitions":null}]}]`,
	} {
		if _, got := forms(t, busyStore, name); !strings.Contains(got, want) {
			t.Errorf("status %q is\n%swant\n%s", name, got, want)
		}
	}
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	const odd = "\x1b[2J\u009b31m\u202e\U000e0001\x7f\r\n\t"
	text, encoded := forms(t, listing{
		Holders:  map[string]backend.Holder{odd: {Session: odd, Token: 1}},
		Sessions: map[string]backend.SessionInfo{odd: {Metadata: map[string]string{"host": odd, odd: "\xff"}}},
		Members:  map[string][]backend.Member{odd: {{Session: odd}}, odd + "@2": {{Session: odd}}},
	}, "")
	for _, r := range text + encoded {
		if r != '\n' && !strconv.IsPrint(r) {
			t.Errorf("the output holds %U", r)
		}
	}
	if lines := strings.Count(text, "\n"); lines != 10 {
		t.Errorf("the text has %d lines, want 10:\n%s", lines, text)
	}
	var decoded status.Status
	if err := json.Unmarshal([]byte(encoded), &decoded); err != nil || decoded.Leases[0].Metadata["host"] != odd {
		t.Errorf("JSON does not give the text back: %v, %s", err, encoded)
	}
}

func TestARecoverySaysWhyAndForHowLong(t *testing.T) {
	text, encoded := forms(t, listing{Recovery: backend.Recovery{Cause: backend.CauseServerChanged, Remaining: 12 * time.Second}}, "")
	if !strings.Contains(text, "restarted, restored or replaced") || !strings.Contains(text, "another 12s") {
		t.Errorf("the text is %q", text)
	}
	if !strings.Contains(encoded, `"recovery":{"cause":"server_changed","remainingMillis":12000}`) {
		t.Errorf("the JSON is %s", encoded)
	}
	if text, encoded := forms(t, listing{Recovery: backend.Recovery{Cause: backend.CauseServerChanged}}, ""); strings.Contains(text+encoded, "ecover") {
		t.Errorf("a recovery that is over shows in %q and %s", text, encoded)
	}
}

func TestHoldersAndWaiters(t *testing.T) {
	entry := func(session string, token int64, limit int, age time.Duration) backend.Entry {
		return backend.Entry{Session: session, Age: age, Ticket: backend.Ticket{Shared: limit > 0, Limit: limit, Token: token}}
	}
	text, encoded := forms(t, listing{
		Holders:  map[string]backend.Holder{"api": {Session: "placeholder", Token: 9, Shared: true}},
		Sessions: map[string]backend.SessionInfo{"a": {Metadata: map[string]string{"host": "web-1"}}},
		Queues: map[string][]backend.Entry{
			"api":    {entry("a", 8, 2, time.Hour), entry("b", 9, 2, time.Hour), entry("c", 0, 0, time.Minute), entry("a", 0, 2, time.Second)},
			"~a%2Fb": {entry("c", 0, 0, 0)},
		},
	}, "")
	want := `LEASE  TOKEN  REMAINING  HOST   PID  SESSION  SINCE  MODE
api    8      -          web-1  -    a        -      one of 2
api    9      -          -      -    b        -      one of 2

WAITING FOR  PLACE  WAITED  HOST   PID  SESSION  MODE
a/b          1      0s      -      -    c        exclusive
api          1      1m0s    -      -    c        exclusive
api          2      1s      web-1  -    a        one of 2
`
	if !strings.HasPrefix(text, want) {
		t.Errorf("the text is\n%s", text)
	}
	for _, part := range []string{
		`{"name":"api","token":8,"session":"a",`, `"shared":true,"limit":2}],"waiters":[{"session":"c","waitedMillis":60000,"metadata":{},"shared":false},`,
	} {
		if !strings.Contains(encoded, part) || strings.Contains(encoded, "placeholder") {
			t.Errorf("the JSON is %s, want %s in it", encoded, part)
		}
	}
}
