package names

import (
	"fmt"
	"strings"
	"time"
)

// The first character of a stored name that is no plain name. Older nodes, which are
// those of the JVM and of the first release, accept neither.
const (
	// OwnPrefix begins the names of Simba's own records.
	OwnPrefix = "@"
	// EncodedPrefix begins the stored form of names that older nodes cannot spell.
	EncodedPrefix = "~"
)

// KeepParameter is the URL parameter that sets a [Retention].
const KeepParameter = "keep-names"

const (
	defaultKeep = time.Hour
	// minKeep keeps a deleted token behind the clock of any grant that is under way.
	minKeep = time.Second
	// firstClockToken is September 2001. No counter gets that far.
	firstClockToken = 1e15
)

// TimeOfToken gives when a term began, and reports false for a token that did not come from the clock. An
// older node only adds one to the last token, so for its terms the time is too early.
func TimeOfToken(token int64) (time.Time, bool) {
	return time.UnixMicro(token).UTC(), token >= firstClockToken
}

// Retention says which free records a store deletes. The next token of such a name
// comes from the clock, and so is higher. An older node would start it at 1 again,
// so the zero value, which is the default, covers only names that those cannot spell.
type Retention struct {
	keep time.Duration
	all  bool
}

// KeepAllFor is the retention of a store to which no older node will return.
func KeepAllFor(keep time.Duration) Retention { return Retention{keep: keep, all: true} }

// ParseRetention reads the value of [KeepParameter].
func ParseRetention(text string) (Retention, error) {
	keep, err := time.ParseDuration(text)
	if err != nil {
		return Retention{}, fmt.Errorf("%s is %q: it must be a duration such as 1h", KeepParameter, text)
	}
	return KeepAllFor(keep), KeepAllFor(keep).Validate()
}

// Validate refuses a time that is too short to be safe.
func (r Retention) Validate() error {
	if r.all && r.keep < minKeep {
		return fmt.Errorf("%s is %v: it must be at least %v", KeepParameter, r.keep, minKeep)
	}
	return nil
}

// Keep is how long after its latest grant a record stays.
func (r Retention) Keep() time.Duration {
	if r.all {
		return r.keep
	}
	return defaultKeep
}

// Prefix begins every name that is covered. It is empty if plain names are too.
func (r Retention) Prefix() string {
	if r.all {
		return ""
	}
	return EncodedPrefix
}

// Tokens gives the lowest and the highest token of a record that may go, at a time
// of the store's clock. One outside of them is recent, or did not come from the clock.
func (r Retention) Tokens(now time.Time) (lowest, highest int64) {
	return firstClockToken, now.Add(-r.Keep()).UnixMicro()
}

// Deletes says whether a record may go, given that it is free and has no state.
func (r Retention) Deletes(name string, token int64, now time.Time) bool {
	lowest, highest := r.Tokens(now)
	return strings.HasPrefix(name, r.Prefix()) && !strings.HasPrefix(name, OwnPrefix) && lowest <= token && token <= highest
}
