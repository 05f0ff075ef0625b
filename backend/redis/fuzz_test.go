package redis

import (
	"strings"
	"testing"
)

func FuzzRecords(f *testing.F) {
	for _, seed := range []string{"", "@7 1500 abc", "@0 1 abc", "!damaged", "1700000000000", "1700000000000 7:2:a:b", "1 7:-1:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		if holder, err := parseHolder("key", answer); err == nil && holder.Token <= 0 {
			t.Errorf("%q is the holder %+v", answer, holder)
		}
		res, err := parseState("name", answer)
		stamp := res.State.Stamp
		if err == nil && res.Found && (stamp.Token <= 0 || stamp.Seq < 0 || !strings.HasSuffix(answer, ":"+string(res.State.Value))) {
			t.Errorf("%q is the state %+v", answer, res.State)
		}
	})
}
