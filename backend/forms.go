package backend

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// These tell apart the connection strings that have no scheme. Their backends parse them.
var (
	// libpq's: host=db user=app
	keywordForm = regexp.MustCompile(`(?s)^(?:[a-z][\w.-]*\s*=.*\s)?(?:host|hostaddr|dbname|service|user)\s*=`)
	// The Go MySQL driver's: app:password@tcp(db:3306)/shop
	goMySQLForm = regexp.MustCompile(`(?s)^(?:(.*)@)?(tcp[46]?|unix|)\(([^()]*)\)(/.*)$`)
	// The same with no address: app:password@/shop
	localMySQLForm = regexp.MustCompile(`(?s)^[\w.-]+(?::.*)?@/[\w$-]+(?:\?.*)?$`)
	// StackExchange.Redis's, which Azure gives: cache:6380,password=…,ssl=True
	stackExchangeForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(` + hostListSyntax + `)(?:, ?\w+=[^,]*)*, ?` +
			`(?i:password|user|ssl|abortConnect|allowAdmin|connectTimeout|syncTimeout|defaultDatabase|serviceName)=`)
	})
)

// A bare word is a scheme too, as in "local".
var leadingScheme = regexp.MustCompile(`^((?i:jdbc:)?[A-Za-z][\w+.-]*)(?::|\?|$)`)

// schemeOf returns the scheme of the backend that reads text, and whether text begins with it.
func schemeOf(text string) (scheme string, written bool) {
	rest := text
	if match := leadingScheme.FindStringSubmatch(text); match != nil {
		scheme, rest = strings.ToLower(match[1]), text[len(match[1]):]
	}
	switch {
	// One slash may also begin a password, as in app:/secret@tcp(db)/shop.
	case scheme != "" && (strings.HasPrefix(rest, "://") || strings.HasPrefix(rest, ":/") && !goMySQLForm.MatchString(text)):
		return scheme, true
	case keywordForm.MatchString(text):
		return "postgres", false
	case stackExchangeForm().MatchString(text):
		return "redis", false
	case goMySQLForm.MatchString(text), localMySQLForm.MatchString(text) && openerOf(scheme) == nil:
		return "mysql", false
	}
	return scheme, scheme != ""
}

var (
	wrappedURL    = regexp.MustCompile(`[\s"'=]` + schemeSyntax + `://`)
	semicolonForm = regexp.MustCompile(`^[\w ]+=[^;]*;`)
)

// unknownForm says what to write in place of text that no backend reads.
func unknownForm(text string) error {
	const advice = "; write a URL, SCHEME://USER:PASSWORD@HOST:PORT/DATABASE"
	var linked []string
	for _, scheme := range Schemes() {
		if !strings.HasSuffix(scheme, "+") {
			linked = append(linked, scheme)
		}
	}
	switch scheme, written := schemeOf(text); {
	case len(linked) == 0:
		return errors.New("no backend is linked into this program; import the store's package")
	case scheme != "" && !written:
		return errors.New("it is a connection string for " + scheme + ", whose backend this program does not import")
	case strings.HasPrefix(text, "{"):
		return errors.New("it is JSON" + advice)
	case strings.HasPrefix(text, "$"):
		return errors.New("it begins with $, so a variable may not have been expanded")
	case strings.HasPrefix(text, "/"), strings.HasPrefix(text, "./"):
		return errors.New("it is a path; for a SQLite file, write sqlite:PATH")
	case wrappedURL.MatchString(text):
		return errors.New("give the URL alone, without quotes, a command or a variable's name")
	case semicolonForm.MatchString(text):
		return errors.New("settings joined by semicolons do not say which store they are for" + advice)
	}
	return errors.New("it must begin with the scheme of a backend that this program imports: " + strings.Join(linked, ", "))
}
