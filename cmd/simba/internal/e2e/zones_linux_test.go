package e2e_test

import (
	"testing"
	"time"
)

func TestCommandCarriesItsZoneData(t *testing.T) {
	s := parallelSite(t)
	// Go looks in the system's directories, and then in GOROOT.
	const withoutZones = `GOROOT=/nonexistent unshare -rm sh -ec '
		for dir in /usr/share/zoneinfo /usr/share/lib/zoneinfo /usr/lib/locale/TZ /etc/zoneinfo; do
			[ ! -d $dir ] || mount -t tmpfs none $dir
		done
		exec "$@"' sh `
	if trial := s.Shell(withoutZones + "echo hidden"); trial.Stdout() != "hidden\n" {
		t.Skipf("this account may not make a mount namespace: %s", trial.Stderr())
	}
	_, spec := dailyAt(0, time.FixedZone("JST", 9*60*60))
	s.Shell(withoutZones+"simba once a --zone Asia/Tokyo --cron '"+spec+"' -- echo ran").WantExit(0).WantOutput("ran\n", "")
}
