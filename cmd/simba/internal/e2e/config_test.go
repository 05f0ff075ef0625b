//go:build unix

package e2e_test

import (
	"os"
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	s.Write("app.properties", "server.port=8080\nsimba.store=sqlite:file.db\nsimba.session.leaseDuration=PT2H59M59S\n")
	for _, c := range []struct{ environment, flags, store, lease string }{
		{"", "", "file.db", "2h59m"},
		{"SIMBA_STORE=sqlite:env.db SIMBA_SESSION_LEASE_DURATION=3h59m59s", "", "env.db", "3h59m"},
		{"SIMBA_STORE=sqlite:env.db SIMBA_SESSION_LEASE_DURATION=3h59m59s", "--store sqlite:flag.db --lease-duration 4h59m59s", "flag.db", "4h59m"},
	} {
		s.Shell(c.environment + " simba lock a --config app.properties " + c.flags + " -- simba status --store sqlite:" + c.store).
			WantExit(0).AwaitOutput(c.lease)
	}
}

func TestSpringsVariablesCountOnlyWithAFile(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	s.Env = append(s.Env, "SPRING_DATASOURCE_URL=jdbc:sqlite:spring.db")
	s.Write("empty.yaml", "")
	s.Run("lock", "a", "--", "true").WantExit(64).WantMessage("no store is set")
	s.Run("lock", "a", "--config", "empty.yaml", "--", "true").WantExit(0).WantOutput("", "")
	if _, err := os.Stat(s.Path("spring.db")); err != nil {
		t.Error(err)
	}
}

func TestALockIsTakenInTheApplicationsStore(t *testing.T) {
	t.Parallel()
	s := e2e.NewSiteOn(t, "")
	s.Write("application.yml", "spring: {profiles: {active: [prod], group.prod: db}, datasource.url: 'jdbc:sqlite:dev.db'}")
	s.Write("application-db.properties", "spring.config.import=pool.yml")
	s.Write("pool.yml", "spring.datasource.hikari.jdbc-url: jdbc:sqlite:shop.db")
	s.Shell("simba lock a --config application.yml -- simba lock -n -E 7 a --store sqlite:shop.db -- true").WantExit(7)
	s.Shell("SPRING_CONFIG_IMPORT=configserver: simba lock a --config application.yml -- true").WantExit(64).WantMessage("configserver:", "SIMBA_STORE")
}

func TestCommandDoesNotRunWhenSimbaIsSwitchedOff(t *testing.T) {
	s := parallelSite(t)
	s.Env = append(s.Env, "SIMBA_ENABLED=false")
	s.StartProbe("lock a").WantExit(64).WantMessage("simba.enabled")
	s.WantEvents()
}

func TestLastWordsAreARecordInAJSONLog(t *testing.T) {
	s := parallelSite(t)
	if record := s.Run("lock", "--log-format", "json", "a\tb", "--", "true").WantExit(64).AwaitRecord("invalid name"); record.Level != "ERROR" {
		t.Errorf("the record is %+v", record)
	}
}
