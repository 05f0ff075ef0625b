// Package urlfuzz is the fuzz test that the parsers of store URLs share.
package urlfuzz

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
)

const mark = "S3CR3T"

// Parsers read the files that such parameters name, which could be any on the machine.
var namesFile = regexp.MustCompile(`(?i)file|sslcert|sslkey|sslrootcert|service`)

// Run checks that parse, which must not connect, never panics and never quotes a
// password. The start of a URL is such as "redis://", and each seed is what
// follows the user and password.
func Run(f *testing.F, start string, parse func(url string) error, seeds ...string) {
	for _, seed := range seeds {
		for _, password := range []string{"", "/", "?", "#", "%", ":", ",", "?a=", "/a?b=", " `"} {
			f.Add(password, seed)
		}
	}
	f.Fuzz(func(t *testing.T, middle, rest string) {
		if text := unescapeLoosely(middle + " " + rest); namesFile.MatchString(text) || strings.Contains(text, mark) {
			t.Skip()
		}
		_ = parse(start + rest)
		password := mark + middle + mark
		for _, given := range []string{
			start + url.UserPassword("app", password).String() + "@" + rest,
			// People forget to escape. After a bare '@', nothing tells a password from a host.
			start + "app:" + strings.ReplaceAll(password, "@", "") + "@" + seeds[0],
		} {
			if err := parse(given); err != nil && strings.Contains(err.Error(), mark) {
				t.Errorf("the error for %q quotes the password: %v", given, err)
			}
		}
	})
}

var escape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

func unescapeLoosely(text string) string {
	return escape.ReplaceAllStringFunc(text, func(one string) string {
		plain, _ := url.PathUnescape(one)
		return plain
	})
}
