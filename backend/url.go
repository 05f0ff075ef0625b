package backend

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// URL is SCHEME://USER:PASSWORD@HOSTS/PATH?PARAMS#FRAGMENT, taken apart by [ParseURL].
type URL struct {
	// Scheme is in lower case, and has all that comes before the slashes, as in "jdbc:mysql".
	Scheme string
	// User is nil if there is no @.
	User *url.Userinfo
	// Hosts is a list of HOST or HOST:PORT with commas, as it was written. It may be empty.
	Hosts    string
	Path     string
	Params   url.Values
	Fragment string

	// keys has the parameters in their order, and doubtful those that may be part of a password.
	keys, doubtful []string
}

var (
	errEscape    = errors.New("it is badly escaped: percent-encode any of @ / ? # % & ; in a name, a password or a value (the percent escape of / is %2F)")
	errRunIn     = errors.New("a password seems to have run into another part: in a URL, parameters follow one ? and are joined by &")
	errGoesOn    = errors.New("other text seems to follow the URL: give it alone, and write a space in a name as %20")
	errHosts     = errors.New("each server must be written as HOST or HOST:PORT, where the port is a number")
	errMalformed = fmt.Errorf("its parameters are malformed, or %w", errEscape)
)

const (
	schemeSyntax = `(?i:jdbc:(?:[a-z-]+:)?)?[A-Za-z][\w+.-]*`
	// A host is a name, an IPv6 address, or the escaped directory of a socket.
	hostSyntax     = `(?:[\pL\pN_.-]*|\[[\w:.%-]+\]|%2[Ff][\w.%-]*)(?::\d*)?`
	hostListSyntax = hostSyntax + `(?:, ?` + hostSyntax + `)*`
	secretSyntax   = `(?i:[\w-]*(?:password|passwd|passphrase|pwd|secret|token)\d?|(?:auth\.)?credentials|pass|pw|auth|key)`
)

var (
	urlStart  = regexp.MustCompile(`^(` + schemeSyntax + `):/`)
	hostList  = regexp.MustCompile(`^` + hostListSyntax + `$`)
	secretKey = regexp.MustCompile(`^` + secretSyntax + `$`)
	plainKey  = regexp.MustCompile(`^[\w.\[\]-]+$`)
	// What follows "app:12" in app:12?ab@db or app:12#ab@db can be no query and no fragment.
	passwordGoesOn = regexp.MustCompile(`^(?:\?[^=/]*|#[^/]*)@`)
	// In the value of any other parameter, an @ is more likely the end of a password.
	mayHoldAt = regexp.MustCompile(`(?i)user|role|name|host|sock|file|cert|ssl|root|options|variables|attributes`)
	// runIn finds a password in a part that is not one, such as the path "shop;password=…".
	runIn = regexp.MustCompile(`(?:^|[?&;,(#/\s])` + secretSyntax + `\s*=|://(?:.*@|[^/]*:\D)`)
	// spacedList is the only value with spaces that can choose a store, as in: sales, "Old Sales"
	spacedList = regexp.MustCompile(`^(?:"[^"]*"|[^\s",]+)(?:, ?(?:"[^"]*"|[^\s",]+))*$`)
	// joinedWrongly finds what was meant as a further parameter, and must not be lost in a value.
	joinedWrongly = regexp.MustCompile(`;|\?[\w.-]+=`)
)

// ParseURL reads a store's URL as people paste it, for an [Opener]. Unlike package url, it
// takes several hosts, and a password in which only / and % are escaped. It refuses a URL
// in which some of the password could pass for another part, so that a driver, a resolver
// or a server may quote those. Its errors quote nothing.
func ParseURL(text string) (URL, error) {
	start := urlStart.FindStringSubmatch(text)
	if start == nil {
		return URL{}, errors.New("it must have the form SCHEME://USER:PASSWORD@HOST:PORT/PATH")
	}
	u := URL{Scheme: strings.ToLower(start[1]), Params: url.Values{}}
	rest, err := u.readAuthority(strings.TrimPrefix(text[len(start[1])+1:], "//"))
	if err != nil {
		return URL{}, err
	}
	path, query, _ := strings.Cut(rest, "?")
	path, u.Fragment, _ = strings.Cut(path, "#")
	if err := u.readQuery(query); err != nil {
		return URL{}, err
	}
	switch u.Path, err = url.PathUnescape(path); {
	case runIn.MatchString(u.Path), strings.ContainsAny(path, ";& ") && strings.Contains(path, "="):
		return URL{}, errRunIn
	case err != nil, strings.Contains(path, "@"), u.Fragment != "" && !plainKey.MatchString(u.Fragment):
		return URL{}, errEscape
	case hasSpace(path):
		return URL{}, errGoesOn
	}
	return u, nil
}

// hasSpace tells that more than a URL may have been pasted, such as the user and the
// password that followed it in a command or in Java code.
func hasSpace(text string) bool { return strings.ContainsFunc(text, unicode.IsSpace) }

// readAuthority reads the user and the hosts, and returns what comes after them. A password
// may hold an @, so the login ends at the first @ that a valid list of hosts follows.
func (u *URL) readAuthority(text string) (rest string, err error) {
	for rest = text; ; {
		end := strings.IndexAny(rest+"/", "/?#")
		if hostList.MatchString(rest[:end]) && !passwordGoesOn.MatchString(rest[end:]) {
			u.Hosts = rest[:end]
			if user, found := strings.CutSuffix(text[:len(text)-len(rest)], "@"); found {
				err = u.readUser(user)
			}
			return rest[end:], err
		}
		skipped, after, found := strings.Cut(rest, "@")
		switch {
		case !found:
			return "", errHosts
		case strings.Contains(skipped, "/"):
			return "", errEscape
		}
		rest = after
	}
}

func (u *URL) readUser(text string) error {
	name, password, hasPassword := strings.Cut(text, ":")
	name, nameErr := url.PathUnescape(name)
	password, passwordErr := url.PathUnescape(password)
	switch {
	case nameErr != nil, passwordErr != nil:
		return errEscape
	case runIn.MatchString(text):
		return errRunIn
	case hasPassword:
		u.User = url.UserPassword(name, password)
	default:
		u.User = url.User(name)
	}
	return nil
}

func (u *URL) readQuery(query string) error {
	afterPassword := false
	pairs := strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	for i, pair := range pairs {
		key, written, hasValue := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		secret := secretKey.MatchString(key)
		if before, fragment, found := strings.Cut(written, "#"); found && !secret && i == len(pairs)-1 {
			written, u.Fragment = before, fragment
		}
		value, err := url.QueryUnescape(written)
		switch {
		case err != nil, !plainKey.MatchString(key):
			return errMalformed
		case secret:
		case runIn.MatchString(value):
			return errRunIn
		case joinedWrongly.MatchString(written), strings.Contains(written, "@") && !mayHoldAt.MatchString(key):
			return errMalformed
		case hasSpace(written) && slices.Contains(shownKeys, key) && !spacedList.MatchString(written):
			return errGoesOn
		}
		if afterPassword || !hasValue {
			u.doubtful = append(u.doubtful, key)
		}
		afterPassword = afterPassword || secret
		u.keys = append(u.keys, key)
		u.Params.Add(key, value)
	}
	return nil
}

// MayName says whether a message may name a parameter that the backend does not know. One
// that follows a password may be the rest of it, as in ?password=ab&cd=ef.
func (u URL) MayName(key string) bool { return !slices.Contains(u.doubtful, key) }
