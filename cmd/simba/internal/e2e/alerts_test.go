//go:build unix

package e2e_test

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestServeHasMetricsWhenEveryNodeIsDown(t *testing.T) {
	s := parallelSite(t)
	s.Write("agent.yaml", "simba:\n  jobs:\n    report: {cron: '@daily', command: [./missing]}\n    poll: {fixed-delay: 10ms, command: 'exit 1'}\n")
	node := s.Start("agent", "--config", "agent.yaml")
	served := endpoints{t, startStatusPage(t, s).address}
	served.await("/metrics", 200, `simba_store_trouble{kind="cannot_start",name="report"} 1`)
	served.await("/metrics", 200, `simba_store_trouble{kind="failed",name="poll"} 1`)
	node.Signal(syscall.SIGTERM).WantExit(0)
	served.await("/metrics", 200, `simba_store_trouble{kind="no_node",name="poll"} 1`)
	s.Run("serve", "--listen", "0.0.0.0:0", "--allow-actions").WantExit(64).WantMessage("not loopback")
}

func TestAlertsFireInPrometheus(t *testing.T) {
	s := parallelSite(t)
	program, err := testserver.Program{Name: "prometheus", Debian: "prometheus"}.Find()
	testserver.Check(t, err)
	rules, err := filepath.Abs("../../../../simbaprom/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	s.Write("prometheus.yml", "global: {scrape_interval: 2s, scrape_timeout: 2s, evaluation_interval: 1s}\nrule_files: ['"+rules+"']\n"+
		"scrape_configs: [{job_name: simba, static_configs: [{targets: ['"+startStatusPage(t, s).address+"']}]}]\n")
	server := s.StartCommand(s.Command(program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"))

	s.Run("once", "backup", "--cron", "* * * * *", "-c", "exit 3").WantExit(3)
	leader := s.StartProbe("schedule sweep --lease-duration 6s --fixed-delay 1h")
	s.AwaitEntry("start", 1)
	awaitHistory(t, s, "sweep", "running")
	leader.Signal(syscall.SIGKILL)

	address := regexp.MustCompile(`msg="Listening on" address=(\S+)`).FindStringSubmatch(server.AwaitOutput("Server is ready").AwaitOutput("Listening on").Stderr())[1]
	for _, alert := range []string{`"alertname":"SimbaRunFailed","name":"backup"`, `"alertname":"SimbaTermLost","name":"sweep"`} {
		e2e.Await(t, alert, func() bool {
			response, err := http.Get("http://" + address + "/api/v1/alerts")
			if err != nil {
				return false
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			_, after, _ := strings.Cut(string(body), alert)
			state, _, _ := strings.Cut(after, "activeAt")
			return strings.Contains(state, `"state":"firing"`)
		})
	}
}
