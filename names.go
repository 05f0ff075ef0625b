package simba

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/simba-go/simba/internal/engine"
)

const (
	maxNameLength = 128
	maxPartitions = 65536
)

// ValidateName checks the name of an election, lock or group: 1 to 128 of the
// characters A-Z, a-z, 0-9, '.', '_', ':' and '-', but not "." or "..". Case
// matters. The error matches [ErrInvalidName].
func ValidateName(name string) error {
	const rule = "a name has 1 to 128 of the characters A-Z a-z 0-9 . _ : -"
	if at := strings.IndexFunc(name[:min(len(name), maxNameLength+utf8.UTFMax)], isForbidden); at >= 0 && at <= maxNameLength {
		char, _ := utf8.DecodeRuneInString(name[at:])
		return fmt.Errorf("simba: %w %.128q: it contains %q; %s", ErrInvalidName, name, char, rule)
	}
	switch {
	case name == "" || len(name) > maxNameLength:
		return fmt.Errorf("simba: %w %.128q: its length is %d; %s", ErrInvalidName, name, len(name), rule)
	case name == "." || name == "..":
		return fmt.Errorf(`simba: %w %q: "." and ".." are reserved`, ErrInvalidName, name)
	}
	return nil
}

func isForbidden(char rune) bool {
	alphanumeric := 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9'
	return !alphanumeric && char != '.' && char != '_' && char != ':' && char != '-'
}

func validateGroup(name string, partitions int) error {
	if err := ValidateName(name); err != nil {
		return err
	}
	if partitions < 1 || partitions > maxPartitions {
		return fmt.Errorf("simba: group %q: %d partitions; a group has 1 to %d", name, partitions, maxPartitions)
	}
	if longest := engine.PartitionName(name, partitions); len(longest) > maxNameLength {
		return fmt.Errorf("simba: %w %q: with the suffix %q its length is %d; the limit is %d",
			ErrInvalidName, name, "."+strconv.Itoa(partitions), len(longest), maxNameLength)
	}
	return nil
}
