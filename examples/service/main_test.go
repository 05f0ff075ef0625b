package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

func TestTheServiceRunsItsJobsAndSaysSo(t *testing.T) {
	t.Setenv("SIMBA_STORE", "sqlite:"+filepath.Join(t.TempDir(), "simba.db"))
	t.Setenv("REPORT_CRON", "* * * * * *")
	t.Setenv("SIMBA_SESSION_LEASE_DURATION", "2s")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx, "service.yaml", listener) }()
	defer func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}()
	client := http.Client{Timeout: 30 * time.Second}
	for _, want := range [][2]string{
		{"/metrics", `simba_work_seconds_count{name="report",outcome="completed"} [1-9]`},
		{"/metrics", `simba_work_seconds_count{name="billing",outcome="completed"} [1-9]`},
		{"/actuator/simba/report", `"LEADER"`},
		{"/actuator/health", `"UP"`},
	} {
		var body []byte
		for deadline := time.Now().Add(time.Minute); !regexp.MustCompile(want[1]).Match(body); time.Sleep(20 * time.Millisecond) {
			reply, err := client.Get("http://" + listener.Addr().String() + want[0])
			if err != nil || time.Now().After(deadline) {
				t.Fatalf("%s lacks %s: %v\n%s", want[0], want[1], err, body)
			}
			body, _ = io.ReadAll(reply.Body)
			reply.Body.Close()
		}
	}
}
