package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestLeadershipMovesTwice(t *testing.T) {
	var out strings.Builder
	if err := show(&out); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`^. leads with token (\d+)
. stops cleanly
. leads with token (\d+) after .* s; term (\d+) had ended: stopped
. loses its store
. leads with token (\d+) after .* s; term (\d+) had ended: deadline_passed
$`)
	// The tokens are equally long, so they sort as text.
	token := want.FindStringSubmatch(out.String())
	if token == nil || token[1] >= token[2] || token[2] >= token[4] || token[3] != token[1] || token[5] != token[2] {
		t.Fatalf("it printed:\n%s", &out)
	}
}
