// Package names has the rules about names: which are valid, how they are stored, how those
// of partitions and of Simba's own records are formed, and how long a store keeps them.
package names

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxLength limits a name, in bytes.
const MaxLength = 1024

// The slots of a name's stored state.
const (
	CheckpointSlot = "checkpoint"
	RunSlot        = "run"
	TriggerSlot    = "trigger"
	SummarySlot    = "summary"
	HistorySlot    = "history"
)

const cannotStartPrefix = "simba/cannot-start/"

// CannotStart is the lock that an agent holds while a job's program is missing on its host.
func CannotStart(job string) string { return cannotStartPrefix + job }

// CutCannotStart undoes [CannotStart].
func CutCannotStart(lock string) (job string, ok bool) {
	return strings.CutPrefix(lock, cannotStartPrefix)
}

// ErrInvalid is matched by the errors of [Validate].
var ErrInvalid = errors.New("invalid name")

// Validate checks the name of an election, lock or group.
func Validate(name string) error {
	refuse := func(why string) error {
		return fmt.Errorf("simba: %w %.40q: %s; a name is 1 to 1,024 bytes of UTF-8 without control characters", ErrInvalid, name, why)
	}
	switch {
	case name == "" || len(name) > MaxLength:
		return refuse(fmt.Sprintf("its length is %d", len(name)))
	case !utf8.ValidString(name):
		return refuse("it is not UTF-8")
	}
	for _, char := range name {
		if unicode.IsControl(char) {
			return refuse(fmt.Sprintf("it contains %q", char))
		}
	}
	return nil
}
