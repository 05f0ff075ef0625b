package main

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
)

func TestTheNextOwnerResumesWhereTheLastStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(&out); err != nil {
			t.Fatal(err)
		}
		for partition := range partitions {
			for _, line := range []string{
				"node a: partition %d resumes after row 0\n", "node a: partition %d stops after row 5\n",
				"node b: partition %d resumes after row 5\n", "node b: partition %d stops after row 10\n",
			} {
				if want := fmt.Sprintf(line, partition); !strings.Contains(out.String(), want) {
					t.Errorf("%q is not in:\n%s", want, &out)
				}
			}
		}
	})
}
