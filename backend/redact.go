package backend

import (
	"regexp"
	"strings"
)

const redacted = "xxxxx"

var (
	secretParameter = regexp.MustCompile(`(?i)((?:^|[?&;\s])[\w.-]*(?:password|passwd|pwd|credentials|secret)\w*\s*=)(?:[^&]*(@))?[^&]*`)
	authorityStart  = regexp.MustCompile(`^(?i:jdbc:(?:[a-z]+:)?)?[A-Za-z][A-Za-z0-9+.-]*://`)
)

// Redact hides the passwords in a store URL, before the host and among the
// parameters. A malformed URL is the likeliest to be quoted in an error, so
// Redact does not parse it, and in doubt hides too much.
func Redact(url string) string {
	// An '@' stays, for what looks like a parameter may be the end of a password.
	url = secretParameter.ReplaceAllString(url, "${1}"+redacted+"${2}")
	start, end := len(authorityStart.FindString(url)), strings.LastIndexByte(url, '@')
	if end < start {
		return url
	}
	user, _, hasPassword := strings.Cut(url[start:end], ":")
	if !hasPassword {
		// Redis takes a lone word before the '@' as the password.
		return url[:start] + redacted + url[end:]
	}
	return url[:start] + user + ":" + redacted + url[end:]
}
