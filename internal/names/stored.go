package names

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// MaxStoredLength limits what a store is given as a name. The JVM's tables set it.
const MaxStoredLength = 128

const (
	// maxEncodedLength leaves room for the longest suffix, as in ".65535" and "@65536".
	maxEncodedLength = MaxStoredLength - len("@65536")
	// packedPrefix begins a name in Base64, which is shorter than escapes for most languages.
	packedPrefix   = EncodedPrefix + "~"
	maxPackedBytes = (maxEncodedLength - len(packedPrefix)) * 3 / 4
	digestBytes    = 24
	// digestMark parts a long name's beginning from its digest. No name has it.
	digestMark = "\x00"
	// Ellipsis marks where [Texts] has shortened a name.
	Ellipsis = "…"
)

// IsPlain says that a name is stored as it is. Older nodes know only such names.
func IsPlain(name string) bool {
	if name == "" || len(name) > MaxStoredLength || name == "." || name == ".." {
		return false
	}
	for i := range len(name) {
		if !isPlainByte(name[i]) {
			return false
		}
	}
	return true
}

func isPlainByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '.' || b == '_' || b == ':' || b == '-'
}

// Stored is what a store calls the lease and the state of a valid name. A partition's
// number stays at the end, so that a group's leases begin alike.
func Stored(name string) string {
	if IsPlain(name) {
		return name
	}
	if group, partition, ok := CutPartition(name); ok && partition < MaxPartitions {
		return Partition(encode(group), partition)
	}
	return encode(name)
}

func encode(text string) string {
	escaped := []byte(EncodedPrefix)
	for i := 0; i < len(text) && len(escaped) <= maxEncodedLength; i++ {
		if isPlainByte(text[i]) {
			escaped = append(escaped, text[i])
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", text[i])
		}
	}
	if len(escaped) <= maxEncodedLength {
		return string(escaped)
	}
	if len(text) > maxPackedBytes {
		digest, cut := sha256.Sum256([]byte(text)), maxPackedBytes-len(digestMark)-digestBytes
		for !utf8.RuneStart(text[cut]) {
			cut--
		}
		text = text[:cut] + digestMark + string(digest[:digestBytes])
	}
	return packedPrefix + base64.RawURLEncoding.EncodeToString([]byte(text))
}

// StoredPrefix begins the stored names of all that belongs to a name, as [Texts] gives
// it: its own lease, the group and the partitions.
func StoredPrefix(name string) string {
	if strings.Contains(name, Ellipsis) {
		return EncodedPrefix
	}
	prefix := Stored(name)
	for _, other := range []string{StoredGroup(name), Stored(Partition(name, 0)), Stored(Partition(name, MaxPartitions-1))} {
		for !strings.HasPrefix(other, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}

// Texts turns stored names back into the user's text. A store has only the beginning of
// a very long name, so that is shortened unless it was given to [Texts.Learn].
type Texts map[string]string

// Learn lets a valid name, and those of its partitions, be given whole.
func (t Texts) Learn(name string) {
	t[encode(name)] = name
	if group, _, ok := CutPartition(name); ok {
		t[encode(group)] = group
	}
}

// Of undoes [Stored] and [StoredGroup]. What neither could have made comes back as it is.
func (t Texts) Of(stored string) string {
	if !strings.HasPrefix(stored, EncodedPrefix) {
		return stored
	}
	encoded, _, _ := CutPartition(stored)
	text, known := t[encoded]
	if !known {
		text = decode(encoded)
	}
	if Validate(text) != nil {
		return stored
	}
	return text + stored[len(encoded):]
}

// decode gives "" for what is not encoded properly.
func decode(encoded string) string {
	packed, isPacked := strings.CutPrefix(encoded, packedPrefix)
	if !isPacked {
		text, _ := url.PathUnescape(strings.TrimPrefix(encoded, EncodedPrefix))
		return text
	}
	unpacked, err := base64.RawURLEncoding.DecodeString(packed)
	if err != nil {
		return ""
	}
	text, digest, shortened := strings.Cut(string(unpacked), digestMark)
	if shortened {
		return fmt.Sprintf("%s%s%.6x", text, Ellipsis, digest)
	}
	return text
}
