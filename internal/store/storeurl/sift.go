package storeurl

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/store/recovery"
)

// Rules judges the parameters that neither a store nor its driver has taken.
type Rules struct {
	// Known has the store's parameters whose misspelling must not pass in silence. Those
	// of every store need not be listed.
	Known []string
	// Harmless has parameters of other clients that are known to change nothing here.
	Harmless []string
}

var everyStore = []string{recovery.WaitParameter, names.KeepParameter, "tls", caFile, certFile, keyFile, serverName}

var (
	// Other clients have hundreds of parameters. The words in a name tell what it is about.
	aboutTLS      = regexp.MustCompile(`ssl|tls|cert|crl|cipher|key ?store|truststore|encrypt|\b(ca|trust|verify|secure|insecure|unauthorized|pem)\b`)
	aboutTheLogin = regexp.MustCompile(`pass ?w|passph|pwd|secret|credential|gss|krb|kerberos|sasl|jaas|\b(o?auth\w*|pass|pw|token|key|rsa|iam|user|username|uid|role|requirepeer|plugins?|security)\b`)
	aboutThePlace = regexp.MustCompile(`host|sock|proxy|schema|sentinel|cluster|replica|(db|server) ?name|search ?path|\b(addrs?|address|(pg)?port|server$|endpoint|instance|srv|pipe|ssh|tunnel|factory|transform|service|master|primary|db\w*|database|select|catalog|namespace|prefix|chroot|path|url|uri|dsn)\b`)
	aboutTuning   = regexp.MustCompile(`\b(timeout|interval|seconds|millis|ms|size|ttl|keepalive|keep alive|cache\w*|retry|retries)\b`)
	wordStart     = regexp.MustCompile(`([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])`)
	onlyWords     = regexp.MustCompile(`^[A-Za-z_.\[\]-]+$`)
)

const unnamed = "(a name that may be part of a password)"

// Sift returns the names of the parameters that are left in u, which are ignored. It refuses
// a near miss of a known one, and any that may choose the server, the schema or the security.
func (r Rules) Sift(u backend.URL) (ignored []string, err error) {
	if u.Fragment != "" {
		return nil, errors.New("it has a # after the host: percent-encode it as %23, or leave out what follows")
	}
	for _, key := range slices.Sorted(maps.Keys(u.Params)) {
		if isAnyOf(key, r.Harmless) {
			ignored = append(ignored, key)
			continue
		}
		if meant := r.nearest(key); meant != "" {
			return nil, fmt.Errorf("unknown parameter %q: did you mean %s?", key, meant)
		}
		switch why := whyNotIgnored(key); {
		case why == "" && u.MayName(key):
			ignored = append(ignored, key)
		case why == "":
			ignored = append(ignored, unnamed)
		case u.MayName(key) || onlyWords.MatchString(key) && u.Params.Get(key) != "":
			return nil, fmt.Errorf("unknown parameter %q: %s", key, why)
		default:
			return nil, fmt.Errorf("unknown parameter %s: %s", unnamed, why)
		}
	}
	return ignored, nil
}

// nearest returns the known parameter that key is a slip of the hand away from, if any.
func (r Rules) nearest(key string) (nearest string) {
	fewest := math.MaxInt
	for _, known := range slices.Concat(r.Known, everyStore) {
		// A short name is two slips away from many others.
		if n := slips(squash(key), squash(known)); n < fewest && n <= min(2, (len(known)-1)/3) {
			nearest, fewest = known, n
		}
	}
	return nearest
}

// slips counts the letters to change. Two that are swapped count as none, so that even a
// short name is found, as tls is for tsl.
func slips(a, b string) int {
	n := levenshtein.ComputeDistance(a, b)
	if n == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 0
	}
	return n
}

func whyNotIgnored(key string) string {
	words := strings.ToLower(wordStart.ReplaceAllString(key, "$1$3 $2$4"))
	words = strings.NewReplacer("_", " ", "-", " ", ".", " ").Replace(words)
	switch {
	case aboutTuning.MatchString(words):
		return ""
	case aboutTLS.MatchString(words):
		return "it may choose the security, so it cannot be ignored; TLS is set with tls, " + caFile + ", " + certFile + " and " + keyFile
	case aboutTheLogin.MatchString(words):
		return "it may choose how to log in, so it cannot be ignored"
	case aboutThePlace.MatchString(words):
		return "it may choose the server or the schema, so it cannot be ignored"
	}
	return ""
}
