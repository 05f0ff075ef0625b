package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba"
)

// load reads text as a file whose name has the given ending.
func load(t *testing.T, ending, text string, environ ...string) (*Config, error) {
	t.Helper()
	return Load(Sources{File: write(t, ending, text), Environ: environ})
}

func write(t *testing.T, ending, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app."+ending)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEverySpellingGivesTheSameResult(t *testing.T) {
	for _, file := range [][2]string{
		{"yaml", "simba:\n  session:\n    lease-duration: 90s\n"},
		{"yml", "\ufeffsimba.session:\r\n  leaseDuration: PT1M30S\r\nother: ${UNSET}\r\nsimba-ui: {a: 1}\r\n"},
		{"YAML", "simba.session.lease_duration: 90000\nsimba: {jobs: , redis: }"},
		{"yaml", "app: {lease: '${UNSET:${SECONDS}s}'}\nsimba.session.lease-duration: ${app.lease}"},
		{"yaml", "a: &a {lease-duration: 1s}\nb: &b {<<: *a, lease-duration: 90s}\nsimba: {session: {<<: [*b, *a]}}"},
		{"yaml", "simba.session.lease-duration: 1s\n---\nsimba.session.leaseDuration: 90s\n---\nspring.config.activate.on-profile: prod\nsimba.session.lease-duration: 2s\n---\n"},
		{"yaml", "spring.profiles.active: a,b\n---\nspring.config.activate.on-profile: b\nsimba.session.lease-duration: 90s"},
		{"json", "\ufeff{\r\n\t\"simba\": {\"session.lease-duration\": 90000, \"backend\": null}, \"x\": [\"\\/\"]}"},
		{"properties", "\ufeff# note\r\nsimba.session.lease-duration = 1m\\\r\n   30s  \r\n"},
		{"properties", "simba.session.leaseDuration:${UNSET:90s}\n#---\nspring.config.activate.on-profile=prod\nsimba.session.leaseDuration=1s"},
	} {
		c, err := load(t, file[0], file[1], "SECONDS=90")
		if err != nil || c.Timing.Lease != 90*time.Second || c.Timing.Renew != 30*time.Second || !c.Enabled {
			t.Errorf("%q: %+v, %v", file[1], c, err)
		}
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	c, err := Load(Sources{
		File: write(t, "yaml", "simba: {store: 'file:', session: {lease-duration: 1s, margin: 1ms, drift: 0.1}}"),
		Environ: []string{"SIMBA_STORE=env:", "SIMBA_SESSION_LEASE_DURATION=2s", "SIMBA_SESSION_MARGIN=2ms", "SIMBA_SESSION_DRIFT=",
			"SIMBA_NAME=x", "SIMBA_TOKEN=7", "SIMBA_PORT=tcp://a:1", "SIMBA_JOBS=x", "SIMBA_STORE_FILE=/run/url", "SIMBA_CONFIG=a.yaml", "SIMBA_JDBC_TTL=1s"},
		Overrides: map[string]string{"simba.session.margin": "3ms"},
	})
	if err != nil {
		t.Fatal(err)
	}
	url, _ := c.StoreURL()
	if got := fmt.Sprintln(url, c.Timing.Lease, c.Timing.Margin, c.Timing.Drift, len(c.ClientOptions), len(c.Warnings)); got != "env: 2s 3ms 0.1 3 1\n" {
		t.Error(got)
	}
}

func TestFaultsAreNamedAndShowNoPassword(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	doubling := "simba.store: ${k30}\nk0: x\n"
	for i := 1; i <= 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		doubling += fmt.Sprintf("k%d: ${k%d}${k%[2]d}\n", i, i-1)
	}
	const db = "spring.datasource.url: jdbc:mysql://h/d\nspring.datasource.password: "
	for text, want := range map[string]string{
		"\nsimba.session.lease-duraton: 1s":                              "app.yaml:2: simba.session.lease-duraton is not a known key; did you mean simba.session.lease-duration?",
		"simba:\n\tenabled: true":                                        "not tabs",
		"simba.drift: 0":                                                 "did you mean simba.session.drift?",
		"simba.jdbc: {ttl: 20s, transition: 5000}":                       "simba.session.lease-duration: 25s",
		"simba.redis.transition: 2s":                                     "lease-duration: 12s",
		"simba.jdbc.fencing: true":                                       "every term has a fencing token",
		"simba.jdbc.initialDelay: 0s":                                    "contends at once",
		"simba.session.margin: 1.5":                                      `is "1.5"; it must be a duration`,
		"simba.enabled: perhaps":                                         "true or false",
		"simba.session: 5s":                                              "keys below it",
		"simba.enabled: true\nsimba: {enabled: false}":                   "set twice",
		"simba.store: ${STORE}":                                          "${STORE} is not set",
		"simba.store: ${a}\na: ${simba.store}":                           "without end",
		db + "a${hunter2}":                                               "placeholder is not set",
		db + "*hunter2":                                                  "in quotes",
		db + "!hunter2":                                                  "in quotes",
		db + "&hunter2":                                                  "in quotes",
		db + "{hunter2}":                                                 "in quotes",
		db + "hunter2\xe9":                                               "not UTF-8",
		db + "hunter2\nspring.data.redis.host: h":                        "jdbc (spring.datasource.url) and redis (spring.data.redis.host)",
		db + "hunter2\nsimba.jdbc.dialect: POSTGRESQL":                   "is for mysql",
		db + "hunter2\nsimba.backend: redis":                             "none of its keys",
		"spring.data.redis: {url: 'redis://h', database: 2}":             "put the database in the URL",
		"simba.jobs.a: {cron: '@daily', fixed-rate: 1s}":                 "more than one schedule: cron and fixed-rate",
		"simba.jobs: [{name: a}, {name: a}]":                             "declared twice",
		"simba.jobs: [{every: 1s}]":                                      "needs a name",
		"simba.jobs.a.enviroment.X: 1":                                   "did you mean environment?",
		"simba: {store: 'h:1,password=hunter2', redis.wait-replicas: 1}": "wait-replicas needs the store as a URL",
		"simba.jobs.a.command: [ls, ~]":                                  "in quotes",
		"simba.jobs.a.command: [xargs, -I, {}]":                          "in quotes",
		"simba.jobs.a.user: x":                                           "the keys are name, enabled, cron,",
		"simba.jobs.a.schedule: x":                                       "the keys are name, enabled, cron,",
		"simba.session.colour: x":                                        "the keys are simba.session.lease-duration, simba.session.renew-interval,",
		"simba.jobs.a: {command: x, cron: }":                             "simba.jobs.a.cron is empty",
		"simba.jobs.a: {command: x, cron: []}":                           "simba.jobs.a.cron is empty",
		"simba.jobs.a: {command: x, cron: '${UNSET:}'}":                  "simba.jobs.a.cron is empty",
		"simba.jobs.a: {command: [x], fixed-rate: ' '}":                  "simba.jobs.a.fixed-rate is empty",
		"simba.jobs.a: {command: x, partitions: ~}":                      "simba.jobs.a.partitions is empty",
		"simba.jobs.a: {every: 1h, timeout: 3600}":                       `timeout is "3600"; it must be a duration with a unit`,
		"simba.jobs.a.grace: 20":                                         "with a unit",
		"simba.jobs.a.every: 60":                                         "with a unit",
		"simba.jobs.a: {every: 1h, attempts: 3.5}":                       "whole number",
		"simba.jobs.a.partitions: 1.000":                                 "whole number",
		"simba.jobs.a:\n  cron: */5 * * * *":                             "in quotes",
		"simba.jobs.a:\n  cron: * * * * *":                               "in quotes",
		"simba.jobs.a:\n  cron: -":                                       "in quotes",
		"simba.jobs.a:\n  command: !x y":                                 "in quotes",
		"simba.jobs: {gr\xfcn: {every: 1s}}":                             "not UTF-8",
		"simba.jobs.a.b.crn: 1":                                          "did you mean cron?",
		"simba.jobs.a: {fixed-delay: 1s, attempts: 2}":                   "calendar schedule",
		"simba.jobs.a.partitions: 0":                                     "from 1 to 65536",
		"simba.jobs.a.command[1]: x":                                     "lacks item 0",
		`simba.jobs: [{name: "a\tb"}]`:                                   "invalid name",
		"simba.jobs.a: {cron: '@daily', zone: Nowhere/At_All}":           "Nowhere/At_All",
		"- a":                               "keys and their values",
		bomb:                                "repeat too much",
		doubling:                            "grow too large",
		strings.Repeat("#", maxFileBytes+1): "1 MiB",
	} {
		c, err := load(t, "yaml", text)
		if err == nil {
			_, err = c.StoreURL()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.100q: %v; want %q and no password", text, err, want)
		}
	}
}

func TestNoStoreIsNotAnEmptyOne(t *testing.T) {
	for _, test := range []struct {
		text, variable string
		want           error
	}{
		{"", "", ErrNoStore},
		{"spring.datasource.url: x\nsimba.jdbc.enabled: false", "", ErrNoStore},
		{"simba.store: local", "SIMBA_STORE= ", ErrEmptyStore},
		{"simba.store: ${STORE:}", "", ErrEmptyStore},
		{"", "SPRING_DATASOURCE_URL=", ErrEmptyStore},
	} {
		c, err := load(t, "yaml", test.text, test.variable)
		if err == nil {
			_, err = c.StoreURL()
		}
		if !errors.Is(err, test.want) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestJobs(t *testing.T) {
	for ending, text := range map[string]string{
		"yaml": `
simba.jobs:
  Billing.eu:
    cron: 0 3 * * *
    zone: Asia/Tokyo
    partitions: 4
    even: yes
    grace: 0
    directory: /srv
    command: ["${BIN}", 007, "${SIMBA_TOKEN} ${A:-b} \\${C}"]
    environment: {http_proxy: "", Mixed.Case: " 1.10"}
  daemon: {command: "echo ${HOME}", enabled: false}`,
		"properties": `
simba.jobs[0].name=Billing.eu
simba.jobs[0].cron=0 3 * * *
simba.jobs[0].zone=Asia/Tokyo
simba.jobs[0].partitions=4
simba.jobs[0].even=true
simba.jobs[0].grace=0s
simba.jobs[0].directory=/srv
simba.jobs[0].command[1]=007
simba.jobs[0].command[0]=${BIN}
simba.jobs[0].command[2]=${SIMBA_TOKEN} ${A:-b} \\${C}
simba.jobs[0].environment.http_proxy=
simba.jobs[0].environment[Mixed.Case]=\ 1.10
simba.jobs.daemon.command=echo ${HOME}
simba.jobs.daemon.enabled=false`,
	} {
		c, err := load(t, ending, text, "BIN=bill", "SIMBA_TOKEN=9", "SIMBA_JOBS_DAEMON_PARTITIONS=2")
		if err != nil || len(c.Jobs) != 2 {
			t.Fatal(c, err)
		}
		job, daemon := c.Jobs[0], c.Jobs[1]
		if job.Name != "Billing.eu" || !job.Enabled || job.Partitions != 4 || !*job.Even || *job.Grace != 0 || job.Directory != "/srv" ||
			!slices.Equal(job.Command, []string{"bill", "007", "${SIMBA_TOKEN} ${A:-b} ${C}"}) ||
			!slices.Equal(job.Environment, []string{"Mixed.Case= 1.10", "http_proxy="}) {
			t.Errorf("%s: %+v", ending, job)
		}
		if schedule, err := job.Timetable.Schedule(new(simba.Every(time.Second))); err != nil || schedule.Next(time.Unix(0, 0)).Unix() != 18*3600 {
			t.Errorf("%s: %v, %v", ending, schedule, err)
		}
		if schedule, err := daemon.Timetable.Schedule(nil); schedule != nil || err != nil || daemon.Enabled || daemon.Shell != "echo ${HOME}" || daemon.Partitions != 2 {
			t.Errorf("%s: %+v, %v", ending, daemon, err)
		}
	}
}

func TestAJobsOptionsApplyToTheProgramsSchedule(t *testing.T) {
	c, err := load(t, "yaml", "simba.jobs: {a: {timeout: 1s, initialDelay: 2s}, b: {catch-up: 1d, attempts: 3}}")
	if err != nil {
		t.Fatal(err)
	}
	rate, every := simba.FixedRate(time.Hour), simba.Every(time.Hour)
	a, _ := c.Jobs[0].Timetable.Schedule(&rate)
	b, _ := c.Jobs[1].Timetable.Schedule(&every)
	if *a != rate.WithTimeout(time.Second).WithInitialDelay(2*time.Second) || *b != every.WithCatchUp(24*time.Hour).WithAttempts(3) {
		t.Errorf("%+v, %+v", a, b)
	}
	if _, err := c.Jobs[0].Timetable.Schedule(nil); err == nil {
		t.Error("a timeout without a schedule was taken")
	}
}
