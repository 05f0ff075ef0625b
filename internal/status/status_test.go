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
	"github.com/simba-go/simba/internal/status"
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
	if err := s.WriteJSON(&asJSON); err != nil {
		t.Fatal(err)
	}
	return asText.String(), asJSON.String()
}

func TestTextOfOneGroup(t *testing.T) {
	got, _ := forms(t, busyStore, "bill")
	want := `LEASE    TOKEN  REMAINING  HOST   PID  SESSION
bill.1   2      2s         web-1  7    a
bill.2   3      2s         web-1  7    a
bill.10  4      2s         web-1  7    a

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
		"billiard": `{"leases":[{"name":"billiard","token":1152921504606846976,"session":"c","remainingMillis":null,"metadata":{}}],` +
			`"sessions":[{"id":"c","remainingMillis":null,"metadata":{}}],"groups":[],"jobs":[]}`,
		"bill.2": `"session":"a","remainingMillis":2000,"metadata":{"host":"web-1","pid":"7"}}]`,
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
