package main

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/internal/testing/testserver"
	"github.com/simba-go/simba/simbatest"
)

func TestKeysAreFenced(t *testing.T) {
	server := testserver.StartForTest(t, testserver.Redis())
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()
	if err := simbatest.CheckFencing(t.Context(), keys{client}); err != nil {
		t.Error(err)
	}

	const want = "first holder: accepted=true\nsecond holder: accepted=true\nfirst holder, late: accepted=false\n"
	var out strings.Builder
	if err := run(&out, server.Addr()); err != nil || out.String() != want {
		t.Errorf("the example printed %q, with the error %v", out.String(), err)
	}
}
