package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	storeKey   = "simba.store"
	datasource = "spring.datasource."
	hikari     = datasource + "hikari."
	redis      = "spring.data.redis."
	// bootTwoRedis is where Spring Boot 2 has the same keys.
	bootTwoRedis = "spring.redis."
)

var (
	ownKeys = prefixed("simba.", `enabled backend store jobs finish-timeout concurrency scheduling.enabled metrics.enabled
		session.lease-duration session.renew-interval session.drift session.margin
		jdbc.enabled jdbc.dialect jdbc.query-timeout
		redis.enabled redis.wait-replicas redis.wait-timeout redis.route-by-slot
		zookeeper.enabled zookeeper.connect-string zookeeper.root zookeeper.connection-timeout
		zookeeper.auth.scheme zookeeper.auth.credentials zookeeper.acl`)
	retiredKeys = prefixed("simba.", "jdbc.ttl jdbc.transition jdbc.initial-delay jdbc.fencing redis.ttl redis.transition redis.fencing")
	springKeys  = slices.Concat(prefixed(datasource, "url jdbc-url username password type"),
		prefixed(hikari, "jdbc-url username password schema catalog connection-init-sql"), prefixed(driverProperty, driverProperties),
		redisKeys("url host port database username password ssl ssl.enabled ssl.bundle"),
		redisKeys("sentinel.master sentinel.nodes sentinel.username sentinel.password cluster.nodes"))
	// listKeys take a list, or its items with commas between them.
	listKeys = append(redisKeys("sentinel.nodes cluster.nodes"), "simba.zookeeper.connect-string")

	knownKeys = bySquashed(slices.Concat(ownKeys, retiredKeys, springKeys))
)

func prefixed(prefix, words string) []string {
	keys := strings.Fields(words)
	for i := range keys {
		keys[i] = prefix + keys[i]
	}
	return keys
}

func redisKeys(words string) []string {
	return append(prefixed(redis, words), prefixed(bootTwoRedis, words)...)
}

func bySquashed(keys []string) map[string]string {
	index := map[string]string{}
	for _, key := range keys {
		index[squash(key)] = key
	}
	return index
}

// Like Spring, this passes over the invisible characters that come along with pasted text.
var separators = strings.NewReplacer("-", "", "_", "", ".", "", "\u00a0", "", "\u200b", "", "\ufeff", "")

// squash is what all spellings of a key have in common, its variable's included.
func squash(key string) string { return strings.ToLower(separators.Replace(key)) }

// spelling is what the forms of a key have in common that Spring takes from a file. In
// those a dot is never anything else.
func spelling(path []string) string {
	squashed := make([]string, len(path))
	for i, segment := range path {
		squashed[i] = squash(segment)
	}
	return strings.Join(squashed, ".")
}

// joinKeys writes nested keys as one.
func joinKeys(keys []string) string {
	var joined strings.Builder
	for i, key := range keys {
		if i > 0 && !strings.HasPrefix(key, "[") {
			joined.WriteByte('.')
		}
		joined.WriteString(key)
	}
	return joined.String()
}

var segmentPattern = regexp.MustCompile(`\[([^\]]*)\]|[^.\[]+|\[`)

// splitKey cuts a key at its dots. What stands in brackets, an index or a name
// with dots, is one segment.
func splitKey(key string) (path []string) {
	for _, segment := range segmentPattern.FindAllString(key, -1) {
		path = append(path, unbracket(segment))
	}
	return path
}

func unbracket(text string) string {
	if strings.HasPrefix(text, "[") && strings.IndexByte(text, ']') == len(text)-1 {
		return text[1 : len(text)-1]
	}
	return text
}

func isIndex(segment string) bool {
	return segment != "" && strings.Trim(segment, "0123456789") == ""
}

func isSecret(key string) bool {
	return key == storeKey || strings.HasSuffix(key, "url") || strings.Contains(key, "."+environmentField+".") || looksSecret(key)
}

// isSection says whether known keys lie below a key.
func isSection(key string) bool {
	prefix := strings.ToLower(key) + "."
	return slices.ContainsFunc(ownKeys, func(known string) bool { return strings.HasPrefix(known, prefix) })
}

// nearest is the candidate that was probably meant, or "". That may be one with the
// same last segment: a key in the wrong section is far from the right one by letters.
func nearest(key string, candidates []string) string {
	const far = 100 // also the most that is compared, since that costs the product of the lengths
	last := func(key string) string { return squash(key[strings.LastIndexByte(key, '.')+1:]) }
	key = key[:min(len(key), far)]
	distance := func(candidate string) int {
		d := levenshtein.ComputeDistance(squash(key), squash(candidate))
		typo := d <= min(2, len(last(key))/2)
		if !typo && last(key) != last(candidate) {
			return 2 * far
		}
		return d
	}
	if best := slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) }); distance(best) < 2*far {
		return best
	}
	return ""
}
