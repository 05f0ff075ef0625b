package simba

import "github.com/simba-go/simba/internal/names"

// ValidateName checks the name of an election, lock or group: 1 to 1,024 bytes of
// UTF-8 without control characters. Names compare as bytes, so case matters. The
// error matches [ErrInvalidName].
func ValidateName(name string) error { return names.Validate(name) }

// StoredName is what a store calls the lease of a valid name, for code that reads the
// store by itself. Up to 128 of A-Z a-z 0-9 . _ : - are stored as they are.
func StoredName(name string) string { return names.Stored(name) }
