package redisnodes

import (
	"strconv"
	"sync"

	"github.com/simba-go/simba/internal/store/layout"
)

const slotCount = 16384

// KeyIn returns a key that belongs to a slot, and that nothing writes.
func KeyIn(slot int) string {
	return layout.RedisRoute + strconv.Itoa(int(tagsBySlot()[slot&(slotCount-1)])) + "}"
}

// tagsBySlot has for each slot the lowest positive number whose digits hash to it.
var tagsBySlot = sync.OnceValue(func() *[slotCount]int32 {
	var tags [slotCount]int32
	var digits []byte
	for tag, missing := int32(1), slotCount; missing > 0; tag++ {
		digits = strconv.AppendInt(digits[:0], int64(tag), 10)
		if slot := crc16(digits) % slotCount; tags[slot] == 0 {
			tags[slot], missing = tag, missing-1
		}
	}
	return &tags
})

// crc16 is the XMODEM checksum, by which a Cluster places keys.
func crc16(text []byte) (sum uint16) {
	for _, b := range text {
		x := sum>>8 ^ uint16(b)
		x ^= x >> 4
		sum = sum<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return sum
}
