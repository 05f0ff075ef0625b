//go:build unix

package e2e_test

import (
	"testing"

	// The import makes a change to the command void cached test results.
	_ "github.com/simba-go/simba/cmd/simba/internal/cli"
	"github.com/simba-go/simba/cmd/simba/internal/e2e"
)

func TestMain(m *testing.M) {
	defer closeSharedCluster()
	e2e.Main(m)
}

// parallelSite is a site on SQLite for a test that runs beside others.
func parallelSite(t *testing.T) *e2e.Site {
	t.Parallel()
	return e2e.NewSite(t)
}
