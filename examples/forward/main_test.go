package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend/memory"
)

func TestTheLastNodeGetsEveryAccount(t *testing.T) {
	var out strings.Builder
	if err := show(&out); err != nil {
		t.Fatal(err)
	}
	if want := regexp.MustCompile(`^(asked a: \w+ is with [abc], .*\n){4}b and c stop\n(asked a: \w+ is with a, .*\n){4}$`); !want.MatchString(out.String()) {
		t.Fatalf("it printed:\n%s", &out)
	}
}

func TestARequestReachesTheOwnerFromEitherNode(t *testing.T) {
	store := memory.New()
	var nodes []*node
	for _, name := range []string{"a", "b"} {
		n, err := startNode(store, name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.stop() })
		nodes = append(nodes, n)
	}
	// Whichever node owns the account once they have settled, one of the two requests was forwarded.
	for deadline := time.Now().Add(time.Minute); ; {
		first, err := ask(nodes[0].address, "ada")
		second, otherErr := ask(nodes[1].address, "ada")
		if err != nil || otherErr != nil || time.Now().After(deadline) {
			t.Fatal(first, second, err, otherErr)
		}
		if first == second && strings.HasSuffix(first, fmt.Sprint(" of accounts.", nodes[0].accounts.PartitionOf("ada"))) {
			return
		}
	}
}
