package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"
)

// lease is the part of a coordination.k8s.io Lease that we read, or must not lose in an update.
// It is never changed once it has been read: see [lease.clone].
type lease struct {
	Metadata objectMeta `json:"metadata"`
	Spec     leaseSpec  `json:"spec"`

	read moment
}

type objectMeta struct {
	Name            string            `json:"name"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Created         time.Time         `json:"creationTimestamp,omitzero"`
	Deleted         time.Time         `json:"deletionTimestamp,omitzero"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Finalizers      []string          `json:"finalizers,omitempty"`
	OwnerReferences json.RawMessage   `json:"ownerReferences,omitempty"`
	ManagedFields   []managedFields   `json:"managedFields,omitempty"`
}

type managedFields struct {
	Manager string    `json:"manager"`
	Time    time.Time `json:"time"`
}

type leaseSpec struct {
	// HolderIdentity sums the Lease up, for kubectl and for a [row].
	HolderIdentity       string    `json:"holderIdentity,omitempty"`
	LeaseDurationSeconds int64     `json:"leaseDurationSeconds,omitempty"`
	RenewTime            microTime `json:"renewTime,omitzero"`
}

// microTime has the six decimals on which the API server insists.
type microTime struct{ time.Time }

func (t microTime) MarshalJSON() ([]byte, error) {
	return json.Marshal(t.UTC().Format("2006-01-02T15:04:05.000000Z07:00"))
}

// maxAnnotationBytes is what the API server allows one object, keys included.
const maxAnnotationBytes = 256 << 10

func (l *lease) exists() bool { return l.Metadata.UID != "" }

func (l *lease) kind() kind { return kind(l.Metadata.Labels[kindLabel]) }

func (l *lease) place() place { return place{l.kind(), l.Metadata.Name} }

func (l *lease) id() string { return idIn(l.Metadata.Name) }

func (l *lease) clone() *lease {
	copied := *l
	copied.Metadata.Labels, copied.Metadata.Annotations = maps.Clone(l.Metadata.Labels), map[string]string{}
	maps.Copy(copied.Metadata.Annotations, l.Metadata.Annotations)
	return &copied
}

func (l *lease) annotationBytes() (n int) {
	for key, value := range l.Metadata.Annotations {
		n += len(key) + len(value)
	}
	return n
}

// writtenAt is the API server's time, cut down to a second, at our latest write. It is zero
// if someone has stripped the managed fields.
func (l *lease) writtenAt() (latest time.Time) {
	for _, fields := range l.Metadata.ManagedFields {
		if fields.Manager == fieldManager && fields.Time.After(latest) {
			latest = fields.Time
		}
	}
	return latest
}

// damageError is about one Lease, and leaves the other names of a call alone.
type damageError struct{ object, what string }

func (e *damageError) Error() string { return fmt.Sprintf("the Lease %s %s", e.object, e.what) }
