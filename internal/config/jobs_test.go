package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAnyNameArrivesUnchanged(t *testing.T) {
	for _, name := range []string{
		"order/123", "/run/lock/backup", "Send email", " padded ", "user:ann@example.com", "order:{42}", "отчёт", "Report_EU-1", "2027", "007", "null",
		"a.b", "a..b", ".hidden", "end.", "..", "a[1]", "[urgent] mail [eu]", "${HOME}", "cron", "a.cron", "a.command", "deploy.environment", "a.environment.b",
	} {
		quoted, _ := json.Marshal(name)
		escaped := strings.NewReplacer(" ", `\ `, ":", `\:`).Replace(name)
		files := [][2]string{
			{"yaml", fmt.Sprintf("simba:\n  jobs:\n    %s: {every: 1h, command: [x], environment: {TIMEOUT: 1}}", quoted)},
			{"json", fmt.Sprintf(`{"simba.jobs": {%s: {"every": "1h", "command": ["x"], "environment.TIMEOUT": 1}}}`, quoted)},
			{"yaml", fmt.Sprintf("simba.jobs: [{name: %s, every: 1h, command: [x], environment: {TIMEOUT: 1}}]", strings.ReplaceAll(string(quoted), "$", `\\$`))},
		}
		if !strings.Contains(name, "environment") {
			files = append(files, [2]string{"properties", fmt.Sprintf("simba.jobs.%s.every=1h\nsimba.jobs.%[1]s.command[0]=x\nsimba.jobs.%[1]s.environment.TIMEOUT=1", escaped)})
		}
		for _, file := range files {
			c, err := load(t, file[0], file[1])
			if err != nil || len(c.Jobs) != 1 || c.Jobs[0].Name != name || !c.Jobs[0].Timetable.HasKind() || c.Jobs[0].Shown != "x" || len(c.Jobs[0].Environment) != 1 {
				t.Errorf("%s: %+v, %v", file[1], c, err)
			}
		}
	}
}

func TestAVariableNamesExactlyOneJob(t *testing.T) {
	const file = "simba.jobs: {Send mail/eu: {every: 1h}, a.b: {every: 1h}, A-B: {every: 1h}}"
	if c, err := load(t, "yaml", file, "SIMBA_JOBS_SEND_MAIL_EU_ENABLED=false"); err != nil || c.Jobs[0].Enabled {
		t.Errorf("%+v, %v", c, err)
	}
	if _, err := load(t, "yaml", file, "SIMBA_JOBS_A_B_EVERY=2h"); err == nil || !strings.Contains(err.Error(), "could be any of") {
		t.Error(err)
	}
}

func TestALaterDocumentReplacesAListWhole(t *testing.T) {
	for text, want := range map[string]string{
		"simba.jobs.a: {every: 1h, command: [rm, -r, a]}\n---\nsimba.jobs.a.command: [ls]":                "a true ls;",
		"simba.jobs.a: {every: 1h, command: [rm, a]}\n---\nsimba.jobs.a.command: ls -l":                   "a true ls -l;",
		"simba.jobs: [{name: a, every: 1h}, {name: b}]\n---\nsimba.jobs: [{name: c, command: [ls]}]":      "c false ls;",
		"simba.jobs: [{name: a, command: ls}]\n---\nsimba.jobs[0].every: 1h":                              "a true ls;",
		"simba.jobs.a: {cron: '@daily', command: ls}\n---\nsimba.jobs.a: {cron: '', every: 1h, grace: 0}": "a true ls;",
	} {
		c, err := load(t, "yaml", text)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, job := range c.Jobs {
			got += fmt.Sprintf("%s %t %s;", job.Name, job.Timetable.HasKind(), job.Shown)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestWholeNumbersMayHaveAPoint(t *testing.T) {
	c, err := load(t, "json", `{"simba": {"session.margin": 250.0, "jobs.a": {"every": "1 h", "attempts": 3.0}}}`)
	if err != nil || c.Timing.Margin != 250*time.Millisecond || *c.Jobs[0].Timetable.Attempts != 3 {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestACommandIsShownWithoutSecrets(t *testing.T) {
	const above = "simba.store: postgres://app:in%2Furl@db/shop\nmail: {password: it's-set, key-prefix: shop}\nsimba.jobs.rotate-keys:\n  environment: {API_KEY: of-the-job, MODE: fast}\n  command: "
	for command, want := range map[string]string{
		`./report --fast | mail "$OPS"`:                            `./report --fast | mail "$OPS"`,
		`[./bill, "${REGION}", "a b", "", "it's"]`:                 `./bill eu 'a b' '' 'it'\''s'`,
		`x --token "$SIMBA_TOKEN" ${SECRET:-hunter2} PASSWORD=$PW`: `x --token "$SIMBA_TOKEN" ${SECRET:-xxxxx} PASSWORD=$PW`,
		`[x, "${PW}", "-k${API_KEY:hunter2}", "${TARGET}"]`:        `x xxxxx -kxxxxx redis://:xxxxx@h`,
		`[x, in/url, "it's-set", of-the-job]`:                      `x xxxxx 'xxxxx' xxxxx`,
		`[x, "--password=hunter2 it's", --secret, "hunter2 b", y]`: `x '--password=xxxxx' --secret xxxxx y`,
		`PGPASSWORD='hunter2 b' psql postgres://u:hunter2@/x@db/d`: `PGPASSWORD=xxxxx psql postgres://u:xxxxx@db/d`,
		`REDISCLI_AUTH=hunter2 DB_PW=hunter2 ENC_KEY=hunter2 x`:    `REDISCLI_AUTH=xxxxx DB_PW=xxxxx ENC_KEY=xxxxx x`,
		`mysqldump -u root -P3306 -phunter2 shop`:                  `mysqldump -u root -P3306 -pxxxxx shop`,
		`'curl -u a:hunter2 -H "Authorization: Bearer hunter2" h'`: `curl -u a:xxxxx -H "Authorization: xxxxx" h`,
		`[x, '{"password":"hunter2"}', "u:hunter2@tcp(h)/d"]`:      `x '{"password":"xxxxx"}' 'u:xxxxx@tcp(h)/d'`,
	} {
		c, err := load(t, "yaml", above+command, "REGION=eu", "PW=hunter2", "TARGET=redis://:hunter2@h")
		if err != nil {
			t.Fatal(err)
		}
		if job := c.Jobs[0]; job.Shown != want || slices.Contains(job.Command, hidden) {
			t.Errorf("%s is shown as %s, and runs as %q; want %s", command, job.Shown, job.Command, want)
		}
	}
}
