// Package quickstart puts off the first garbage collection. The stores' drivers allocate
// several megabytes as they initialize, and collecting those would be a large part of a
// short `simba lock`. The package imports next to nothing, so it initializes before them.
package quickstart

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent moves the first collection from 4 MiB to 16 MiB.
const firstPercent = 400

func init() {
	if os.Getenv("GOGC") == "" {
		// Nothing refers to the new object, so the first collection restores the usual pace.
		runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(firstPercent))
	}
}
