package backend

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const redacted = "xxxxx"

// shownKeys are the parameters that say which store is meant, or how Simba uses it.
var shownKeys = strings.Fields(`host hostaddr port socket service connect-string master_name sentinelMasterId
	user dbname database db root schema currentSchema search_path ssl sslmode sslMode useSSL tls
	acl allow-eviction clock-skew connection-timeout context kubeconfig prefix create-schema
	keep-names listen query-timeout recovery-wait route-by-slot wait-replicas wait-timeout`)

var (
	plainText = regexp.MustCompile(`^[\pL\pN_.,/$~+-]*$`)
	plainUser = regexp.MustCompile(`^[\pL\pN_.@-]*$`)
	// A file's name may begin with a drive, or with SQLite's "file:".
	fileURL = regexp.MustCompile(`^((?i:(?:jdbc:)?sqlite[\w+]*|file):(?:file:|[A-Za-z]:)?(?:[\pL\pN_.,/\\$~+() -]*|\.?/\pL[\pL\pN_./@-]*))(\?.*)?$`)
	// A namespace has no room for a user and a password.
	namespaceURL = regexp.MustCompile(`^((?i:kubernetes):[a-z0-9-]*)(\?.*)?$`)
	jdbcStart    = regexp.MustCompile(`^jdbc:[a-z]+\d?:`)
	keywordPair  = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*('(?:\\.|[^'\\])*'?|(?:\\.|\S)*)`)
)

// Redact describes a store's URL, or whatever was pasted in its place, for a message or a
// log. It does not look for passwords to hide. It shows only the parts that it could parse
// and knows to hold none, and puts "xxxxx" for the rest.
func Redact(text string) string {
	text = strings.TrimSpace(text)
	scheme, written := schemeOf(text)
	for _, form := range []*regexp.Regexp{fileURL, namespaceURL} {
		if parts := form.FindStringSubmatch(text); parts != nil {
			return parts[1] + redactTail(parts[2])
		}
	}
	prefix := ""
	if start := urlStart.FindString(text); written && start != "" {
		if u, err := ParseURL(text); err == nil {
			return u.String()
		}
		prefix = start + "/"
	}
	switch dsn := goMySQLForm.FindStringSubmatch(strings.TrimPrefix(text, prefix)); {
	case text == "":
		return ""
	case !written && scheme == "postgres":
		return redactKeywords(text)
	case !written && scheme == "redis":
		return stackExchangeForm().FindStringSubmatch(text)[1] + "," + redacted
	case dsn != nil && (scheme == "mysql" || scheme == "mariadb"):
		name, password, _ := strings.Cut(dsn[1], ":")
		return prefix + redactUser(name, password) + dsn[2] + "(" + ifPlain(dsn[3]) + ")" + redactTail(dsn[4])
	case prefix != "":
		return prefix + redacted
	case !written, openerOf(scheme) == nil && scheme != "local" && !jdbcStart.MatchString(text):
		return redacted
	}
	if rest := strings.TrimPrefix(text[len(scheme):], ":"); rest == "" || rest[0] == '?' {
		return strings.TrimSuffix(text, rest) + redactTail(rest)
	}
	return scheme + ":" + redacted
}

// String is [Redact] for a URL that was parsed.
func (u URL) String() string {
	password, _ := u.User.Password()
	return u.Scheme + "://" + redactUser(u.User.Username(), password) + u.Hosts + u.tail()
}

func redactUser(name, password string) string {
	switch {
	case name+password == "":
		return ""
	case password == "" || !plainUser.MatchString(name):
		return redacted + "@" // Redis takes a lone word for the password.
	}
	return name + ":" + redacted + "@"
}

// redactTail is for the path and the parameters of what is otherwise no URL.
func redactTail(tail string) string {
	u, err := ParseURL("x://" + tail)
	if err != nil {
		return tail[:1] + redacted
	}
	return u.tail()
}

func (u URL) tail() string {
	path := u.Path
	if !plainText.MatchString(path) {
		path = "/" + redacted
	}
	var pairs []string
	for _, key := range u.keys {
		if values := u.Params[key]; len(values) > 0 {
			pairs = append(pairs, redactPair(key, values[len(values)-1]))
		}
	}
	return (&url.URL{Opaque: path, RawQuery: strings.Join(slices.Compact(pairs), "&")}).String()
}

func redactKeywords(text string) string {
	var pairs []string
	for _, pair := range keywordPair.FindAllStringSubmatch(text, -1) {
		pairs = append(pairs, redactPair(pair[1], strings.Trim(pair[2], "'")))
	}
	return strings.Join(slices.Compact(pairs), " ")
}

func redactPair(key, value string) string {
	switch {
	case slices.Contains(shownKeys, key):
		return key + "=" + ifPlain(value)
	case key == "password":
		return key + "=" + redacted
	}
	return redacted
}

func ifPlain(value string) string {
	hosts, path, _ := strings.Cut(value, "/")
	if plainText.MatchString(path) && (plainText.MatchString(hosts) || hostList.MatchString(hosts)) {
		return value
	}
	return redacted
}
