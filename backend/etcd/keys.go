package etcd

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// layout gives the keys below a prefix, which ends in a slash. No name holds one.
type layout string

func (l layout) marker() string  { return string(l) + "recovery/marker" }
func (l layout) gate() string    { return string(l) + "recovery/gate" }
func (l layout) waiting() string { return string(l) + "recovery/waiting" }

func (l layout) sessions() string         { return string(l) + "sessions/" }
func (l layout) session(id string) string { return l.sessions() + id }

// live has all that hints are about.
func (l layout) live() string { return string(l) + "live/" }

func (l layout) names() string             { return l.live() + "names/" }
func (l layout) name(name string) string   { return l.names() + name + "/" }
func (l layout) holder(name string) string { return l.name(name) + holderLeaf }

const holderLeaf = "holder"

// A ticket takes any free place. Places are used again, because a read of a range also
// walks over every key that was deleted from it since the last compaction.
func (l layout) place(name string, n int) string { return l.name(name) + strconv.Itoa(n) }

func (l layout) groups() string            { return l.live() + "groups/" }
func (l layout) group(group string) string { return l.groups() + group + "/" }

func (l layout) controlsRevision() string { return l.live() + "controls" }
func (l layout) controls() string         { return string(l) + "controls/" }

func (l layout) states() string                 { return string(l) + "state/" }
func (l layout) slots(name string) string       { return l.states() + name + "/" }
func (l layout) state(name, slot string) string { return l.slots(name) + slot }

// floorCount is part of the storage format.
const floorCount = 4096

// floor has the highest token of all the names that hash alike. So a free name needs no
// record, and few grants meet on one key.
func (l layout) floor(name string) string {
	return fmt.Sprintf("%sfloors/%03x", string(l), crc32.ChecksumIEEE([]byte(name))%floorCount)
}

// split takes DIR/NAME/LEAF apart, given DIR/.
func split(dir string, key []byte) (name, leaf string, ok bool) {
	rest, ok := strings.CutPrefix(string(key), dir)
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, "/")
}

// sortable writes a number so that etcd, which compares bytes, puts it in order.
func sortable(n int64) string { return fmt.Sprintf("%019d", n) }
