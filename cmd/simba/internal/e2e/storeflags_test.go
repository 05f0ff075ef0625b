//go:build unix

package e2e_test

import (
	"strings"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestNoSubcommandGuessesTheStore(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	s.Write("none.yaml", "simba: {jobs: {a: {command: touch ran}}}")
	for _, line := range []string{
		"simba lock a touch ran", "simba run a -- touch ran", "simba schedule a --fixed-delay 1s -- touch ran",
		"simba once a --force -- touch ran", "simba once a --cron '* * * * *' -- touch ran",
		"simba agent --config none.yaml", "simba agent --config none.yaml --check", "simba lock --config none.yaml a touch ran",
		"simba status", "simba serve --listen 127.0.0.1:0", "simba doctor", "simba release a --token 1", "simba schema --apply",
		"SIMBA_STORE= simba lock a touch ran", "SIMBA_STORE=local simba lock a --store '' touch ran",
	} {
		s.Shell(line).WantExit(64).WantMessage("--store local", "one user on one host")
	}
	s.Shell("ls -A").WantOutput("none.yaml\n", "")
	s.Shell("SIMBA_STORE=nonsense simba --store local lock a simba lock --store local -qnE5 a true").WantExit(5).WantOutput("", "")
}

func TestTheStoreComesFromFiles(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	s.Write("flag.url", "sqlite:flag.db\r\n")
	s.Write("variable.url", "sqlite:variable.db\n")
	s.Write("variable.yaml", "simba: {store: 'sqlite:config.db', jobs: {a: {command: 'true'}}}")
	s.Write("flag.yaml", "simba: {store: 'sqlite:other.db'}")
	for line, store := range map[string]string{
		"SIMBA_STORE=sqlite:no.db SIMBA_STORE_FILE=variable.url simba --store-file flag.url": "flag.db",
		"SIMBA_STORE_FILE=variable.url SIMBA_CONFIG=variable.yaml simba":                     "variable.db",
		"SIMBA_STORE= SIMBA_STORE_FILE=variable.url simba":                                   "variable.db",
		"SIMBA_STORE_FILE=missing simba --store sqlite:given.db":                             "given.db",
		"SIMBA_CONFIG=variable.yaml simba":                                                   "config.db",
		"SIMBA_CONFIG=variable.yaml simba --config flag.yaml":                                "other.db",
	} {
		s.Shell(line+" run a -- true && ls *.db && rm *.db*").WantExit(0).WantMessage("using the store", store).AwaitOutput(store + "\n")
	}
	s.Shell("SIMBA_CONFIG=variable.yaml simba agent --check").WantExit(0).AwaitOutput("config.db")

	const url = "postgres://app:" + password + "@127.0.0.1:0/shop"
	s.Write("empty.url", "\n")
	s.Write("two.url", url+"\n"+url)
	for line, text := range map[string]string{
		"simba --store-file missing":                        "missing",
		"simba --store-file empty.url":                      "one line",
		"simba --store-file two.url":                        "one line",
		"simba --store-file flag.url --store local":         "not both",
		"SIMBA_STORE=local SIMBA_STORE_FILE=flag.url simba": "not both",
		"SIMBA_STORE_FILE= simba":                           "SIMBA_STORE_FILE is empty",
		"SIMBA_STORE_FILE=" + url + " simba":                "not a URL",
		"SIMBA_CONFIG=" + url + " simba":                    "simba: ",
	} {
		wantNoPassword(t, s.Shell(line+" lock a true").WantExit(64).WantMessage(text))
	}
}

func TestCompletionOffersTheStoresNames(t *testing.T) {
	s := parallelSite(t)
	s.Run("once", "backup", "--cron", "* * * * *", "true").WantExit(0)
	s.StartProbe("lock billing")
	s.StartProbe("run shards --partitions 1")
	s.AwaitEntry("start", 2)
	for typed, want := range map[string]string{
		"status ": "backup billing shards shards.0", "release bi": "billing", "lock -n b": "backup billing", "once x": "",
		"lock billing --nonb": "--nonblock", "status --store nonsense b": "",
	} {
		var got []string
		for line := range strings.Lines(s.Run(strings.Split("__completeNoDesc "+typed, " ")...).WantExit(0).Stdout()) {
			if !strings.HasPrefix(line, ":") {
				got = append(got, strings.TrimSpace(line))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q is completed to %q, want %q", typed, got, want)
		}
	}
}
