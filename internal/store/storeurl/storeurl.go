// Package storeurl reads the parameters of the stores' URLs: Simba's own, those for TLS,
// and those that are meant for other clients. Its errors quote no password.
package storeurl

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// SplitHost takes one HOST:PORT apart. Either part may be missing.
func SplitHost(text string) (host, port string, err error) {
	parsed, err := url.Parse("//" + strings.TrimSpace(text))
	if err != nil {
		return "", "", errors.New("a server must be written as HOST or HOST:PORT")
	}
	if _, err := strconv.ParseUint(cmp.Or(parsed.Port(), "0"), 10, 16); err != nil {
		return "", "", errors.New("a port must be a number up to 65535")
	}
	return parsed.Hostname(), parsed.Port(), nil
}

// TakeLogin returns the user and the password. A parameter wins over what comes before the @.
func TakeLogin(u backend.URL) (user, password string, err error) {
	password, _ = u.User.Password()
	_, user = TakeAny(u.Params, "user", "username")
	user, password = cmp.Or(user, u.User.Username()), cmp.Or(Take(u.Params, "password"), password)
	return user, password, CheckLogin(user, password)
}

// CheckLogin refuses a user's name that seems to hold the password, since servers quote names.
func CheckLogin(user, password string) error {
	if password == "" && strings.Contains(user, ":") {
		return errors.New("the user's name holds a colon, and there is no password: do not escape the colon between the two")
	}
	return nil
}

// CheckParts holds what a driver has parsed to the rule of [backend.ParseURL], that no part
// has a password in it.
func CheckParts(parts ...string) error {
	_, err := backend.ParseURL("x://?" + url.Values{"part": parts}.Encode())
	return err
}
