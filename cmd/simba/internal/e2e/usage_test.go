//go:build unix

package e2e_test

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
	"github.com/simba-go/simba/internal/testing/testserver"
)

const password = testserver.SQLPassword

func wantNoPassword(t *testing.T, p *e2e.Process) {
	t.Helper()
	if strings.Contains(p.Stdout()+p.Stderr(), password) {
		t.Errorf("%v shows the password", p)
	}
}

func TestBadUsageNamesTheValueAndTheRule(t *testing.T) {
	s := parallelSite(t)
	const url = "redis://user:" + password + "@127.0.0.1:0"
	for line, texts := range map[string][]string{
		"simba lokc":                            {`"lokc"`, "lock"},
		"simba lock":                            {"NAME is missing"},
		"simba lock a":                          {"command is missing"},
		"simba run a --":                        {"command is missing"},
		"simba run a true":                      {`"true"`, "after --"},
		"simba lock -n 9":                       {"file descriptor"},
		"simba lock -x --limit 2 a true":        {"--limit", "-x"},
		"simba lock --limit 0 a true":           {`"0"`, "from 1"},
		"simba lock -u 9":                       {"-u", "released"},
		"simba lock a -c true -- true":          {"not both"},
		"simba lock '' -- true":                 {"name"},
		"simba status 'a\tb'":                   {`a\tb`},
		"simba lock a --nope -- true":           {"--nope"},
		"simba lock a -w -1 -- true":            {`"-1"`, "negative"},
		"simba lock a -w NaN -- true":           {`"NaN"`, "seconds"},
		"simba lock a -E 256 -- true":           {`"256"`, "0 to 255"},
		"simba lock a --metadata x -- true":     {`"x"`, "KEY=VALUE"},
		"simba lock a --log-level x -- true":    {`"x"`, "debug"},
		"simba run a --grace 5 -- true":         {`"5"`, "unit"},
		"simba run a --drift 0.5 -- true":       {"0.5", "below"},
		"simba run a --loss-grace 1m -- true":   {"1m", "less than"},
		"simba run a --partitions 0 -- true":    {`"0"`, "1 to 65536"},
		"simba schedule a -- true":              {"--fixed-delay"},
		"simba completion csh":                  {`"csh"`, "bash"},
		"simba schema --dialect oracle":         {`"oracle"`, "mysql"},
		"simba status --store vault://x":        {"vault://x", "postgres"},
		"simba status --store sqlite:x?mode=ro": {"mode"},

		"simba run a --lease-duration 0s -- true":                             {`"0s"`, "positive"},
		"simba run a --renew-interval 10s -- true":                            {"10s", "half"},
		"simba schedule a --fixed-rate 0s -- true":                            {`"0s"`, "positive"},
		"simba schedule a --fixed-rate 1s --fixed-delay 1s -- true":           {"exactly one"},
		"SIMBA_SESSION_LEASE_DURATION=soon simba run a -- true":               {`SIMBA_SESSION_LEASE_DURATION is "soon"`, "15s"},
		"simba lock " + strings.Repeat("n", 1025) + " -- true":                {"1025", "1,024"},
		"simba run --partitions 10 " + strings.Repeat("n", 1023) + " -- true": {"1024"},
		"simba lock a --metadata k=" + strings.Repeat("v", 2000) + " -- true": {"1024"},

		"simba schedule a --cron TZ= -- true":                       {"zone", "TZ="},
		"simba schedule a --cron '*/0 * * * *' -- true":             {"minute"},
		"simba schedule a --cron '0 0 30 2 *' -- true":              {"day of month"},
		"simba schedule a --cron @daily --zone Mars -- true":        {`zone "Mars"`},
		"simba schedule a --cron @daily --zone '' -- true":          {"--zone is empty"},
		"simba schedule a --cron @daily --attempts 0 -- true":       {`"0"`, "from 1"},
		"simba schedule a --cron @daily --initial-delay 1s -- true": {"initial delay"},
		"simba schedule a --cron @daily --fixed-rate 1s -- true":    {"exactly one"},
		"simba schedule a --fixed-rate 1s --catch-up 1s -- true":    {"--catch-up goes with --cron"},
		"simba once a -- true":                                      {"--cron is missing"},
		"simba once a --cron @daily":                                {"command is missing"},
		"simba run a --even -- true":                                {"--partitions"},
		"simba run a --listen 7471 -- true":                         {"--listen", "7471"},
		"simba run a --log-format xml -- true":                      {`"xml"`, "json"},
		"simba run a --config '' -- true":                           {"--config is empty"},
		"simba status --config missing.yaml":                        {"missing.yaml"},
		"simba agent":                                               {"--config or --crontab is missing"},

		"simba run a 'host=db password=" + password + "' -- true":       {"host=db", "xxxxx"},
		"simba lock a -w 'app:" + password + "@tcp(db:3306)/shop' true": {"xxxxx"},
		`simba status --config '{"password":"` + password + `"}'`:       {"xxxxx"},
		"simba " + url:                              {"xxxxx"},
		"simba status " + url:                       {"name"},
		"simba lock a " + url + " -- true":          {"xxxxx"},
		"simba lock a -s" + url + " -- true":        {"xxxxx"},
		"simba lock a --grace=" + url + " -- true":  {"xxxxx"},
		"simba lock a --store " + url + "x -- true": {"xxxxx"},
	} {
		wantNoPassword(t, s.Shell(line).WantExit(64).WantMessage(texts...))
	}
}

func TestInformation(t *testing.T) {
	s := parallelSite(t)
	for line, text := range map[string]string{
		"version": "simba ", "--version": "simba ", "--help": "schedule", "lock --help": "--loss-grace", "lock a --help": "--max-time", "lock -V": "simba ",
		"completion bash": "__start_simba", "completion zsh": "#compdef simba", "completion fish": "complete -c simba",
		"schema --dialect postgresql": "simba_lease", "schema --dialect mysql": "ascii_bin", "schema": "simba_lease",
	} {
		if p := s.Run(strings.Fields(line)...).WantExit(0); !strings.Contains(p.Stdout(), text) || p.Stderr() != "" {
			t.Errorf("%v lacks %q on standard output, or used standard error", p, text)
		}
	}
}
