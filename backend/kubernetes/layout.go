package kubernetes

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// kind says what one of our Leases stands for.
type kind string

const (
	kindName    kind = "name"
	kindSession kind = "session"
	kindGroups  kind = "groups"
	kindControl kind = "control"
	kindMarker  kind = "marker"
)

// The labels, by which lists and watches select.
const (
	ownKeys    = "simba/"
	storeLabel = ownKeys + "store"
	kindLabel  = ownKeys + "kind"
	useLabel   = ownKeys + "use"
	shardLabel = ownKeys + "shard"
	// sessionLabels and an id make a label that is on everything in which that session has a part.
	sessionLabels = "session.simba/"
)

// The values of useLabel, which only names have.
const (
	useHeld      = "held"      // it has a holder, and nothing else
	useContested = "contested" // it has tickets or a reservation
	useKept      = "kept"      // it is free, and has state
	useIdle      = "idle"      // it is free, and may be deleted

	namesInUse = useLabel + " in (" + useHeld + "," + useContested + ")"
)

func (k kind) selector() string { return kindLabel + "=" + string(k) }

// layout names the Leases of one store.
type layout struct{ prefix string }

// place is the name of a Lease, and what it must be.
type place struct {
	kind   kind
	object string
}

// place cannot meet that of a plain name, or of another store, since no prefix has two hyphens in a row.
func (l layout) place(k kind, id string) place {
	return place{k, strings.TrimSuffix(l.prefix+"--"+string(k)+"."+id, ".")}
}

// idIn gives the key of a control, or the id of a session or of a shard's owner.
func idIn(object string) string { return object[strings.LastIndexByte(object, '.')+1:] }

var (
	objectName    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
	notInAnObject = regexp.MustCompile(`[^a-z0-9]+`)
)

// placeOfName spells the name out if Kubernetes allows that, and otherwise adds a hash to what it can spell.
func (l layout) placeOfName(name string) place {
	if objectName.MatchString(name) {
		return place{kindName, l.prefix + "." + name}
	}
	spelled := notInAnObject.ReplaceAllString(strings.ToLower(name), "-")
	return l.place(kindName, strings.TrimPrefix(strings.Trim(spelled, "-")+"-", "-")+digest(name))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// selector narrows a list or a watch to this store.
func (l layout) selector(terms ...string) string {
	return strings.Join(append([]string{storeLabel + "=" + l.prefix}, terms...), ",")
}

// blank is a Lease that does not exist yet.
func (l layout) blank(at place) *lease {
	return &lease{Metadata: objectMeta{
		Name:        at.object,
		Labels:      map[string]string{storeLabel: l.prefix, kindLabel: string(at.kind), "app.kubernetes.io/managed-by": "simba"},
		Annotations: map[string]string{},
	}}
}

func (l layout) owns(found *lease, k kind) bool {
	return found.Metadata.Labels[storeLabel] == l.prefix && found.kind() == k
}
