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
	want := regexp.MustCompile(`^. leads with token 1
. stops cleanly
. leads with token 2 after .* s; term 1 had ended: stopped
. loses its store
. leads with token 3 after .* s; term 2 had ended: deadline_passed
$`)
	if !want.MatchString(out.String()) {
		t.Fatalf("it printed:\n%s", &out)
	}
}
