package zookeeper

import (
	"bytes"
	"testing"
)

func FuzzState(f *testing.F) {
	for _, seed := range []string{"", "7 2\nvalue\n", "7 2", "7\n", "x y\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		state, ok := decodeState(data)
		if !ok {
			return
		}
		again, ok := decodeState(encodeState(state))
		if !ok || again.Stamp != state.Stamp || !bytes.Equal(again.Value, state.Value) || !bytes.HasSuffix(data, state.Value) {
			t.Errorf("%q is read as %+v, and then as %+v", data, state, again)
		}
	})
}
