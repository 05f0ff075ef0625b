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
	redis      = "spring.data.redis."
)

var (
	ownKeys = prefixed("simba.", `enabled backend store jobs scheduling.enabled metrics.enabled
		session.lease-duration session.renew-interval session.drift session.margin
		jdbc.enabled jdbc.dialect jdbc.query-timeout
		redis.enabled redis.wait-replicas redis.wait-timeout redis.route-by-slot
		zookeeper.enabled zookeeper.connect-string zookeeper.root zookeeper.connection-timeout
		zookeeper.auth.scheme zookeeper.auth.credentials zookeeper.acl`)
	retiredKeys = prefixed("simba.", "jdbc.ttl jdbc.transition jdbc.initial-delay jdbc.fencing redis.ttl redis.transition redis.fencing")
	springKeys  = slices.Concat(prefixed(datasource, "url username password"),
		prefixed(redis, `url host port database username password ssl ssl.enabled ssl.bundle
			sentinel.master sentinel.nodes sentinel.username sentinel.password cluster.nodes`))
	// listKeys take a list, or its items with commas between them.
	listKeys = []string{redis + "sentinel.nodes", redis + "cluster.nodes", "simba.zookeeper.connect-string"}

	knownKeys = bySquashed(slices.Concat(ownKeys, retiredKeys, springKeys))
)

func prefixed(prefix, words string) []string {
	keys := strings.Fields(words)
	for i := range keys {
		keys[i] = prefix + keys[i]
	}
	return keys
}

func bySquashed(keys []string) map[string]string {
	index := map[string]string{}
	for _, key := range keys {
		index[squash(key)] = key
	}
	return index
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

// squash is what all spellings of a key have in common, its variable's included.
func squash(key string) string { return strings.ToLower(separators.Replace(key)) }

var segmentPattern = regexp.MustCompile(`\[([^\]]*)\]|[^.\[]+|\[`)

// splitKey cuts a key at its dots. What stands in brackets, an index or a name
// with dots, is one segment.
func splitKey(key string) (path []string) {
	for _, segment := range segmentPattern.FindAllString(key, -1) {
		if len(segment) > 1 && segment[0] == '[' {
			segment = segment[1 : len(segment)-1]
		}
		path = append(path, segment)
	}
	return path
}

func isIndex(segment string) bool {
	return segment != "" && strings.Trim(segment, "0123456789") == ""
}

func isSecret(key string) bool {
	return key == storeKey || slices.ContainsFunc([]string{".password", ".credentials", ".url"}, func(end string) bool {
		return strings.HasSuffix(key, end)
	}) || strings.Contains(key, "."+environmentField+".")
}

// isSection says whether known keys lie below a key.
func isSection(key string) bool {
	prefix := strings.ToLower(key) + "."
	return slices.ContainsFunc(ownKeys, func(known string) bool { return strings.HasPrefix(known, prefix) })
}

// nearest prefers a candidate with the same last segment: a key in the wrong
// section is far from the right one by letters.
func nearest(key string, candidates []string) string {
	const longest = 100 // the distance costs the product of the lengths
	last := func(key string) string { return squash(key[strings.LastIndexByte(key, '.')+1:]) }
	key = key[:min(len(key), longest)]
	distance := func(candidate string) int {
		d := levenshtein.ComputeDistance(squash(key), squash(candidate))
		if d > 2 && last(key) != last(candidate) {
			d += longest
		}
		return d
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
}
