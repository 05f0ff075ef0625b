package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/simba-go/simba/internal/report/shellword"
)

// This file prepares a job's command for showing.

const hidden = "xxxxx"

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd?([^a-z]|$)|secret|token|keys?([^a-z]|$)|credential|auth([^o]|oriz|$)|private|webhook|dsn`)
	// secretKey is narrower, since its values are hidden wherever they stand: not key-prefix, nor token-ttl.
	secretKey = regexp.MustCompile(`(?i)(pass|password|passwd|passphrase|pwd?|secret|token|key|credentials?)$`)
)

func looksSecret(name string) bool { return name != "PWD" && secretName.MatchString(name) }

// expandOpenly fills in the placeholders of an argument, except those with a secret's name.
func (s *settings) expandOpenly(argument value) string {
	s.expander.lookup = func(name string) (value, bool) {
		if looksSecret(name) {
			return value{scalar: scalar{text: hidden, literal: true}}, true
		}
		return s.lookup(name)
	}
	defer func() { s.expander.lookup = s.lookup }()
	text, _ := s.resolve(argument, true)
	return text
}

const (
	secretLabel = `[\w.-]*(?:pass(?:w|phrase|\b)|pwd|_(?:pw|auth|key)\b|secret|token|credential|(?:api|access|private).?key|authorization)[\w.-]*`
	shellWord   = `((?:'[^']*'|"[^"]*"|\\.|[^\s'"])+)`
)

var (
	// Each form has one group, which is the secret.
	secretForms = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)` + strings.Join([]string{
			`://[^\s:@/]*:(\S+)@`, `://([^\s:@/]+)@`, `\w:(\S+)@(?:tcp|unix)\(`,
			`'` + secretLabel + `\s*[=:]\s*((?:'\\''|[^'])+)`, `"` + secretLabel + `\s*[=:]\s*([^"]+)`,
			`"` + secretLabel + `"\s*:\s*"((?:\\.|[^"])+)`, `\$\{` + secretLabel + `:?[-=]([^}]+)`,
			`(?:^|[^\w${.-])` + secretLabel + `["']?\s*[=:]\s*` + shellWord, `\s-` + secretLabel + `\s+` + shellWord,
			`\s(?:-u|--user)[\s=]+['"]?[^\s:]+:([^\s'"]+)`,
			`\b(?:mysql|mariadb)[\w-]*\s(?:.*?\s)?(?-i:'?-p)` + shellWord, `\b(?:redis-cli\s(?:.*?\s)?-a|sshpass\s+-p)\s*` + shellWord,
		}, "|"))
	})
	onlyAVariable = regexp.MustCompile(`^["']?(\w+ )?\$\{?[A-Z][A-Z_\d]*\}?["']?$`)
)

// secretsIn gives the bounds of what has the form of a password in a command or a URL.
func secretsIn(text string) (found [][2]int) {
	for _, match := range secretForms().FindAllStringSubmatchIndex(text, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if group[0] >= 0 && !onlyAVariable.MatchString(text[group[0]:group[1]]) {
				found = append(found, [2]int(group))
			}
		}
	}
	return found
}

// HideSecrets takes out of a command whatever has the form of a password.
func HideSecrets(command string) string {
	shown := []Job{{Shown: command}}
	new(settings).hideSecrets(shown, "")
	return shown[0].Shown
}

// hideSecrets takes out of the jobs' shown commands whatever has the form of a password,
// and the secrets of the configuration wherever they stand.
func (s *settings) hideSecrets(jobs []Job, storeURL string) {
	var secrets []string
	for _, values := range []map[string]value{s.merged, s.named} {
		for key := range values {
			if secretKey.MatchString(key) {
				text, _ := s.resolve(values[key], true)
				secrets = append(secrets, text)
			}
		}
	}
	spaced := strings.ReplaceAll(storeURL, "&", " ")
	for _, at := range secretsIn(spaced) {
		plain, _ := url.PathUnescape(spaced[at[0]:at[1]])
		secrets = append(secrets, spaced[at[0]:at[1]], plain)
	}
	// What is shorter, or a switch, would be found in ordinary words.
	secrets = slices.DeleteFunc(secrets, func(text string) bool { return len(text) < 4 || text == "true" || text == "false" })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, hidden, shellword.Escape(secret), hidden)
	}
	known := strings.NewReplacer(pairs...)
	for i := range jobs {
		shown := known.Replace(jobs[i].Shown)
		for _, at := range slices.Backward(secretsIn(shown)) {
			shown = shown[:at[0]] + hidden + shown[at[1]:]
		}
		jobs[i].Shown = shown
	}
}
