package quickstart

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsPutOff(t *testing.T) {
	const isChild = "SIMBA_TEST_QUICKSTART"
	if os.Getenv(isChild) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		child.Env = append(child.Environ(), isChild+"=1", "GOGC=")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	if got := gcPercent(); got != firstPercent {
		t.Fatalf("the process starts with GOGC=%d", got)
	}
	for runtime.GC(); gcPercent() != 100; {
		time.Sleep(time.Millisecond)
	}
}
