package crontab_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/simba-go/simba/cmd/simba/internal/crontab"
	"github.com/simba-go/simba/internal/config"
)

func read(t *testing.T, text string) ([]config.Job, []string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "crontab")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return crontab.Read(path)
}

func mustRead(t *testing.T, text string) []config.Job {
	t.Helper()
	jobs, _, err := read(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

const sample = `# m h dom mon dow command
MAILTO=ops@example.com
@reboot /usr/bin/warm-cache
*/5 * * * *	cd /srv && nice /usr/bin/python3 ./sync.py --password=hunter2 # every five
SHELL = /bin/bash
GREETING = " hello, é "
CRON_TZ=Asia/Tokyo

# name: backup
# Nightly.
30 2 * * mon-fri mail -s "$(date +\%F)" ops%Dear ops,%%all is 100\% well.
@hourly true
`

func TestACrontabIsReadAsCronDoes(t *testing.T) {
	jobs, warnings, err := read(t, sample)
	if err != nil || len(jobs) != 3 {
		t.Fatalf("%d jobs, %v", len(jobs), err)
	}
	if len(warnings) != 2 || !strings.Contains(warnings[0], ":2: MAILTO") || !strings.Contains(warnings[1], "simba run") {
		t.Errorf("warnings: %q", warnings)
	}
	sync, backup := jobs[0], jobs[1]
	if !strings.HasPrefix(sync.Name, "sync.py-") || sync.Command[0] != "/bin/sh" || strings.Contains(sync.Shown, "hunter2") || len(sync.Environment) != 1 {
		t.Errorf("the first job is %+v", sync)
	}
	if want := []string{"/bin/bash", "-c", `mail -s "$(date +%F)" ops`}; backup.Name != "backup" || !slices.Equal(backup.Command, want) ||
		backup.Input != "Dear ops,\n\nall is 100% well.\n" || !slices.Contains(backup.Environment, "GREETING= hello, é ") {
		t.Errorf("the second job is %+v", backup)
	}
	schedule, err := backup.Timetable.Schedule(nil)
	saturday := time.Date(2027, time.January, 2, 0, 0, 0, 0, time.UTC)
	if err != nil || !schedule.Next(saturday).Equal(saturday.Add(41*time.Hour+30*time.Minute)) {
		t.Errorf("its next tick is %v, %v", schedule.Next(saturday), err)
	}
}

func TestACrontabReadsAlikeHoweverItWasSaved(t *testing.T) {
	utf16File := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		utf16File = append(utf16File, byte(unit), byte(unit>>8))
	}
	want := mustRead(t, sample)
	for how, text := range map[string]string{
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "CR": strings.ReplaceAll(sample, "\n", "\r"), "a BOM": "\uFEFF" + sample,
		"UTF-16": string(utf16File), "no last line end": strings.TrimSpace(sample), "spaces at the ends": strings.ReplaceAll(sample, "\n", " \n  "),
		"Latin-1 in a comment": "# caf\xe9\n" + sample,
	} {
		if got := mustRead(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("with %s: %+v", how, got)
		}
	}
}

func TestNamesAreSteady(t *testing.T) {
	namesOf := func(text string) (names []string) {
		for _, job := range mustRead(t, text) {
			names = append(names, job.Name)
		}
		slices.Sort(names)
		return names
	}
	want := namesOf("30 2 * * * ./backup full\n0 * * * * ./backup quick\n")
	if len(want) != 2 || want[0] == want[1] {
		t.Fatalf("the names are %q", want)
	}
	for _, edited := range []string{
		"0 * * * * ./backup quick\n30 2 * * * ./backup  full\n",
		"PATH=/opt/bin\n0 3 * * * ./backup full\n0 * * * * ./backup quick\n",
		"30 2 * * * ./backup full\n0 * * * * ./backup quick\n0 14 * * 6 ./backup full\n",
	} {
		if got := namesOf(edited); !slices.Equal(got, want) {
			t.Errorf("%q has the names %q, want %q", edited, got, want)
		}
	}
	if got := namesOf("DB=a\n@daily ./backup\nDB=b\n@daily ./backup\n"); len(got) != 2 || !slices.Equal(got, namesOf("DB=b\n@daily ./backup\nDB=a\n@daily ./backup\n")) {
		t.Errorf("one command under two settings has the names %q", got)
	}
}

func TestLinesWithOneCommandShareTheirTicks(t *testing.T) {
	schedule, err := mustRead(t, "CRON_TZ=UTC\n0 14 * * * ./report\n30 2 * * * ./report\n")[0].Timetable.Schedule(nil)
	if err != nil {
		t.Fatal(err)
	}
	first := schedule.Next(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC))
	if got := first.Format(time.Kitchen) + " " + schedule.Next(first).Format(time.Kitchen); got != "2:30AM 2:00PM" {
		t.Errorf("the ticks are at %s", got)
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n61 * * * * true":                        ":2: ",
		"* * * * *":                                "five time fields",
		"@daily %input":                            "command is empty",
		"@weekdays true":                           "@weekdays",
		"0 1 * * * root true":                      "column for the user",
		"0~30 * * * * true":                        "RANDOM_DELAY",
		"CRON_TZ=Mars/Base":                        "Mars/Base",
		"@daily echo caf\xe9":                      "not UTF-8",
		"# name: lonely":                           "no job follows",
		"# name: a\n@daily x\n# name: a\n@daily y": "line 2 too",
	} {
		if _, _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
