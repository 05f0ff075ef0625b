package redis

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/storeurl"
)

// refusals matches the server's errors that only a person can mend. Drivers share no
// error types, and some put words of their own in front, so it searches the text.
var refusals = regexp.MustCompile(strings.Join([]string{
	`\b(WRONGPASS|NOAUTH|NOPERM|DENIED|WRONGTYPE) `,
	`ERR (invalid password|AUTH |Client sent AUTH)`,
	`Protocol error: unauthenticated`, // instead of NOAUTH, for a long command
	`ERR (DB index is out of range|SELECT is not allowed)`,
	`The user executing the script can't|ACL failure in script`, // before Redis 7.2, and since
}, "|"))

// unknownLogin matches as far as a server that lacks AUTH goes on to quote the password.
var unknownLogin = regexp.MustCompile(`(?i)ERR unknown command .(AUTH|HELLO)\b.`)

// driverError wraps a driver's error, and makes a refusal match [backend.ErrRefused].
func driverError(err error) error {
	if safe := unknownLogin.FindString(err.Error()); safe != "" {
		err = backend.Refused(errors.New(safe))
	}
	if refusals.MatchString(err.Error()) {
		err = backend.Refused(err)
	}
	return fmt.Errorf("redis: %w", storeurl.MarkBadCertificate(err))
}

// damage returns the error that a script's answer reports about its key, if any.
func damage(key, answer string) error {
	if reason, damaged := strings.CutPrefix(answer, "!"); damaged {
		return backend.Refused(fmt.Errorf("redis: cannot use the key %s: %s", key, reason))
	}
	return nil
}
