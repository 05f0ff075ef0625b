package backend_test

import (
	"maps"
	"regexp"
	"testing"

	"github.com/simba-go/simba/backend"
)

func TestNewSessionID(t *testing.T) {
	form, seen := regexp.MustCompile(`^[0-9a-f]{32}$`), map[string]bool{}
	for range 100 {
		id := backend.NewSessionID()
		if !form.MatchString(id) || seen[id] {
			t.Fatalf("the id %q is malformed or repeated", id)
		}
		seen[id] = true
	}
}

func TestDecodeMetadata(t *testing.T) {
	for encoded, want := range map[string]map[string]string{
		"":                   {},
		"a=x+y&b=x%20y&c=":   {"a": "x y", "b": "x y", "c": ""},
		"a=1&bad=%zz&b=2":    {"a": "1", "b": "2"},
		"star=*&tilde=%7E&&": {"star": "*", "tilde": "~"}, // as the JVM writes them
	} {
		if got := backend.DecodeMetadata(encoded); !maps.Equal(got, want) {
			t.Errorf("DecodeMetadata(%q) = %q, want %q", encoded, got, want)
		}
	}
}

func FuzzMetadataRoundTrip(f *testing.F) {
	f.Add("host", "a", "pid", "1")
	f.Add("", "", "a&b=c;", "\x00\xff %+獅")
	// Stores count its length in bytes or in characters, in any character set.
	plain := regexp.MustCompile(`^[\w.~%+=&-]*$`)
	f.Fuzz(func(t *testing.T, key1, value1, key2, value2 string) {
		metadata := map[string]string{key1: value1, key2: value2}
		encoded := backend.EncodeMetadata(metadata)
		if got := backend.DecodeMetadata(encoded); !maps.Equal(got, metadata) || !plain.MatchString(encoded) {
			t.Errorf("%q became %q, and then %q", metadata, encoded, got)
		}
	})
}

func FuzzDecodeMetadata(f *testing.F) {
	f.Add("a=1&a=2&%=;&b")
	f.Fuzz(func(t *testing.T, encoded string) {
		metadata := backend.DecodeMetadata(encoded)
		if again := backend.DecodeMetadata(backend.EncodeMetadata(metadata)); !maps.Equal(again, metadata) {
			t.Errorf("%q gave %q, and then %q", encoded, metadata, again)
		}
	})
}
