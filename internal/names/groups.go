package names

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxPartitions limits a group.
const MaxPartitions = 1 << 16

// MaxListedPartitions is how many of a group's partitions have metrics and a status of their own.
const MaxListedPartitions = 128

// ValidateGroup checks a group's name and its number of partitions.
func ValidateGroup(name string, partitions int) error {
	if err := Validate(name); err != nil {
		return err
	}
	if partitions < 1 || partitions > MaxPartitions {
		return fmt.Errorf("simba: group %.128q: %d partitions; a group has 1 to %d", name, partitions, MaxPartitions)
	}
	if longest := Partition(name, partitions-1); len(longest) > MaxLength {
		return fmt.Errorf("simba: %w %.128q: with the suffix %q its length is %d; the limit is %d",
			ErrInvalid, name, longest[len(name):], len(longest), MaxLength)
	}
	return nil
}

// Partition is the lease of a group's partition, such as "billing.3".
func Partition(group string, partition int) string { return group + "." + strconv.Itoa(partition) }

// CutPartition undoes [Partition]. For any other name it gives that name and -1.
func CutPartition(lease string) (group string, partition int, ok bool) { return cutNumber(lease, '.') }

// StoredGroup is what a store calls the group of a valid name.
func StoredGroup(name string) string {
	if IsPlain(name) {
		return name
	}
	return encode(name)
}

// CountGroup is the stored group that members join to declare their number of
// partitions, such as "billing@16".
func CountGroup(name string, partitions int) string {
	return sideGroup(name, "@"+strconv.Itoa(partitions))
}

// EvenGroup is the stored group that members join to ask for the even spread.
func EvenGroup(name string, partitions int) string {
	return sideGroup(name, "+"+strconv.Itoa(partitions))
}

const standbySuffix, setSuffix = "+lead", "+set"

// StandbyGroup is the stored group of the nodes that stand for an election, its leader included.
func StandbyGroup(name string) string { return sideGroup(name, standbySuffix) }

// IsStandbyGroup is true for a [StandbyGroup].
func IsStandbyGroup(stored string) bool { return strings.HasSuffix(stored, standbySuffix) }

// CutStandbyGroup undoes [StandbyGroup], but for the encoding, which [Texts] undoes.
func CutStandbyGroup(stored string) (election string, ok bool) {
	return strings.CutSuffix(stored, standbySuffix)
}

// SetGroup is the stored group of the nodes that a set of jobs is spread over.
func SetGroup(name string) string { return sideGroup(name, setSuffix) }

func sideGroup(name, suffix string) string {
	if IsPlain(name) && len(name)+len(suffix) <= MaxStoredLength {
		return name + suffix
	}
	return encode(name) + suffix
}

// CutCountGroup undoes [CountGroup], but for the encoding, which [Texts] undoes.
func CutCountGroup(stored string) (group string, partitions int, ok bool) {
	return cutNumber(stored, '@')
}

// IsUsersGroup is true for a [StoredGroup], and false for those that Simba adds, such as a [CountGroup].
func IsUsersGroup(stored string) bool { return !strings.ContainsAny(stored, "@+") }

func cutNumber(name string, separator byte) (base string, number int, ok bool) {
	at := strings.LastIndexByte(name, separator)
	if at < 0 {
		return name, -1, false
	}
	n, err := strconv.ParseUint(name[at+1:], 10, 31)
	if err != nil || strconv.FormatUint(n, 10) != name[at+1:] {
		return name, -1, false
	}
	return name[:at], int(n), true
}
