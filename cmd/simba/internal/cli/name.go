package cli

import (
	"errors"
	"regexp"

	"github.com/simba-go/simba"
)

var urlWithPassword = regexp.MustCompile(`://([^/@]*:[^/]*@|(?i:.*password=))`)

// checkName also refuses a store's URL that was typed in the place of NAME, since
// names are stored, logged and shown.
func checkName(name string) error {
	if urlWithPassword.MatchString(name) {
		return errors.New("the name is a URL with a password in it; a store goes after --store")
	}
	return simba.ValidateName(name)
}
