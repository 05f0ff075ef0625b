package names

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyAPartitionsNameIsCut(t *testing.T) {
	if group, partition, ok := CutPartition(Partition("a.1", 30)); group != "a.1" || partition != 30 || !ok {
		t.Errorf("got %q, %d, %t", group, partition, ok)
	}
	for _, name := range []string{"a", "a.", "a.01", "a.-1", "a.+1", "a.1x", "a.99999999999", CountGroup("a", 2)} {
		if group, partition, ok := CutPartition(name); group != name || partition != -1 || ok {
			t.Errorf("%q gives %q, %d, %t", name, group, partition, ok)
		}
	}
}

func TestAGroupIsValidIfItsLastPartitionsNameIs(t *testing.T) {
	name := strings.Repeat("x", MaxLength-len(".9"))
	if err := ValidateGroup(name, 10); err != nil {
		t.Error(err)
	}
	if err := ValidateGroup(name, 11); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), `".10"`) {
		t.Errorf("11 partitions give %v", err)
	}
}
