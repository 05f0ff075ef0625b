package main

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// cpuTimes is what this process has used, and what the rest of the machine has. On a
// quiet one that is the server. Both are zero except on Linux.
type cpuTimes struct{ own, others time.Duration }

func readCPUTimes() cpuTimes {
	own := sumTicks("/proc/self/stat", 13, 14)   // user and system
	all := sumTicks("/proc/stat", 1, 2, 3, 6, 7) // all but idle, waiting and stolen
	return cpuTimes{own, all - own}
}

func sumTicks(path string, columns ...int) (total time.Duration) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0
	}
	fields := strings.Fields(string(text))
	for _, column := range columns {
		ticks, _ := strconv.Atoi(fields[column])
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}
