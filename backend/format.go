package backend

import (
	"crypto/rand"
	"encoding/hex"
	"net/url"
)

// MaxMetadataBytes limits a session's metadata, as [EncodeMetadata] writes it.
const MaxMetadataBytes = 1024

// NewSessionID returns 128 random bits as 32 lower-case hex digits.
func NewSessionID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// EncodeMetadata writes metadata as URL-encoded key=value pairs, sorted by key
// and joined by '&'.
func EncodeMetadata(metadata map[string]string) string {
	values := make(url.Values, len(metadata))
	for key, value := range metadata {
		values.Set(key, value)
	}
	return values.Encode()
}

// DecodeMetadata reads what [EncodeMetadata] wrote. Metadata only informs, so a
// malformed pair is left out and the rest is kept.
func DecodeMetadata(encoded string) map[string]string {
	values, _ := url.ParseQuery(encoded)
	metadata := make(map[string]string, len(values))
	for key := range values {
		metadata[key] = values.Get(key)
	}
	return metadata
}
