package config

import (
	"slices"
	"strings"
)

// The keys that say which documents count.
const (
	activeKey     = "spring.profiles.active"
	defaultKey    = "spring.profiles.default"
	includeKey    = "spring.profiles.include"
	groupSection  = "spring.profiles.group."
	legacyKey     = "spring.profiles"
	onProfileKey  = "spring.config.activate.on-profile"
	onPlatformKey = "spring.config.activate.on-cloud-platform"
	platformKey   = "spring.main.cloud-platform"
	importKey     = "spring.config.import"
	nameKey       = "spring.config.name"
	locationKey   = "spring.config.location"
	additionalKey = "spring.config.additional-location"
	notFoundKey   = "spring.config.on-not-found"
	serverKey     = "spring.cloud.config.uri"
	serverOnKey   = "spring.cloud.config.enabled"
	apolloOnKey   = "apollo.bootstrap.enabled"
	nacosOnKey    = "nacos.config.bootstrap.enable"
)

var controlKeys = bySquashed([]string{
	activeKey, defaultKey, includeKey, legacyKey, onProfileKey, onPlatformKey, platformKey,
	importKey, nameKey, locationKey, additionalKey, notFoundKey, serverKey, serverOnKey, apolloOnKey, nacosOnKey,
})

// controlKey gives the key above that a path spells, or that it is an item of, or "".
func controlKey(path []string) string {
	const groupAt = 3
	if last := len(path) - 1; last > 0 && isIndex(path[last]) && spelling(path[:last])+"." != groupSection {
		path = path[:last]
	}
	if len(path) > groupAt && spelling(path[:groupAt])+"." == groupSection {
		return groupSection + strings.Join(path[groupAt:], ".")
	}
	return controlKeys[squash(strings.Join(path, ""))]
}

func (d document) isConditional() bool {
	return slices.ContainsFunc(d, func(e entry) bool {
		key := controlKey(e.path)
		return e.text+e.flaw != "" && (key == onProfileKey || key == legacyKey || key == onPlatformKey)
	})
}

// A part is one document of a file, or all of another source.
type part struct {
	entries document
	file    string
	rank    rank
	// controls has the keys that say which documents count, and named all keys, for placeholders.
	controls, named layer

	active bool
	// late is set if it came to count only when the profiles were known.
	late bool
	// legacyOrder counts from 1 the last active profile that its spring.profiles names.
	legacyOrder int

	imports []importGroup
	// Imports are followed twice: before the profiles are known, and then for the profiles' files.
	imported [2][]*part
	followed [2]bool
}

func newPart(doc document, file string, r rank) *part {
	p := &part{entries: doc, file: file, rank: r}
	p.active = r > fromFile || !doc.isConditional()
	p.indexEntries()
	return p
}

func (p *part) value(e entry) value {
	return value{scalar: e.scalar, origin: origin(p.file, e), rank: p.rank}
}

func (p *part) indexEntries() {
	p.controls, p.named = layer{}, layer{}
	for _, e := range p.entries {
		v, name := p.value(e), spelling(e.path)
		if isVariableName(e.key()) {
			p.named[e.key()] = v
		}
		p.named[name] = v
		switch key := controlKey(e.path); {
		case key == "" || p.rank == fromFile && isLookalike(e, key):
		case isIndex(e.path[len(e.path)-1]):
			p.controls.addItem(key, v)
		default:
			p.controls[key] = v
		}
	}
}

// appendActive lists a part and what it imports, the weakest first: an import beats the
// document that names it.
func (p *part) appendActive(list []*part) []*part {
	if p.active {
		list = append(list, p)
		for _, child := range slices.Concat(p.imported[:]...) {
			list = child.appendActive(list)
		}
	}
	return list
}
