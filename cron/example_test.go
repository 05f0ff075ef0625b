package cron_test

import (
	"fmt"
	"log"
	"time"

	"github.com/simba-go/simba/cron"
)

// Berlin has no 02:30 on 29 March 2026, so that night's tick comes at the jump.
func ExampleParse() {
	nightly, err := cron.Parse("30 2 * * *", cron.WithZone("Europe/Berlin"))
	if err != nil {
		log.Fatal(err)
	}
	tick := time.Date(2026, time.March, 28, 0, 0, 0, 0, time.UTC)
	for range 3 {
		tick = nightly.Next(tick)
		fmt.Println(tick)
	}
	// Output:
	// 2026-03-28 01:30:00 +0000 UTC
	// 2026-03-29 01:00:00 +0000 UTC
	// 2026-03-30 00:30:00 +0000 UTC
}
