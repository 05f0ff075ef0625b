//go:build unix

package e2e_test

import (
	"testing"

	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestScriptIsForTheSchemaThatTheURLNames(t *testing.T) {
	t.Parallel()
	// Printing calls no server.
	s := e2e.NewSiteOn(t, "host=/nonexistent dbname=shop schema=Sales")
	for _, args := range [][]string{{"schema"}, {"schema", "--dialect", "postgres"}} {
		s.Run(args...).WantExit(0).AwaitOutput(`EXISTS "Sales".simba_lease (`).AwaitOutput(`ON "Sales".simba_lease (session_id)`)
	}
	s.Run("schema", "--dialect", "mysql").WantExit(0).AwaitOutput("EXISTS simba_lease (")
}
