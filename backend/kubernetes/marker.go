package kubernetes

import (
	"context"
	"encoding/json"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/recovery"
)

// The annotations of the marker.
const (
	markerKey    = ownKeys + "marker"
	nextSweepKey = ownKeys + "next-sweep"
)

// storedMarker fixes the keys under which a [recovery.Marker] is stored.
type storedMarker struct {
	Created    int64                 `json:"created"`
	Written    int64                 `json:"written"`
	Server     string                `json:"uid,omitempty"`
	Lease      int64                 `json:"lease"`
	LeaseUntil int64                 `json:"leaseUntil"`
	Cause      backend.RecoveryCause `json:"cause,omitempty"`
	LostBy     int64                 `json:"lostBy,omitempty"`
	WaitFrom   int64                 `json:"waitFrom,omitempty"`
	WaitUntil  int64                 `json:"waitUntil"`
}

func markerIn(l *lease) (recovery.Marker, error) {
	var m storedMarker
	if l.exists() && (json.Unmarshal([]byte(l.Metadata.Annotations[markerKey]), &m) != nil || m.Written == 0) {
		return recovery.Marker{}, backend.Refused(&damageError{l.Metadata.Name, "has a damaged annotation " + markerKey + ": delete the Lease"})
	}
	return recovery.Marker(m), nil
}

// recoveryClient lengthens the wait by what the clock may be off: a second where the wait begins,
// one where it ends, and the difference between two API servers.
func (s *store) recoveryClient(req backend.OpenRequest) recovery.Client {
	client := recovery.ClientOf(req)
	client.Lease += 2*time.Second + s.clockSkew
	return client
}

// markerSource implements [recovery.Source].
type markerSource struct{ *store }

// Look takes the marker's own uid for the server. A tool that restores objects gives it a new one.
func (s markerSource) Look(ctx context.Context) (recovery.Sight, error) {
	l, err := s.get(ctx, s.place(kindMarker, ""))
	if err != nil {
		return recovery.Sight{}, err
	}
	marker, err := markerIn(l)
	if before := s.marker.Swap(&marker); before != nil && (marker.Written < before.Written || marker.WaitUntil != before.WaitUntil) {
		s.cache.clear() // After a restore, a version that is cached may come again with other contents.
	}
	s.cache.put(l)
	s.nextSweep.Store(number(l.Metadata.Annotations[nextSweepKey]))
	seen := recovery.Sight{Marker: marker, Now: l.read.serverNow().UnixMilli(), Server: l.Metadata.UID}
	if marker.Server != "" && marker.Server != seen.Server {
		seen.Suspicion = backend.CauseServerChanged
	}
	return seen, err
}

func (s markerSource) Replace(ctx context.Context, seen recovery.Sight, next recovery.Marker) (replaced bool, _ error) {
	text, err := json.Marshal(storedMarker(next))
	if err != nil {
		return false, err
	}
	err = s.edit(ctx, s.place(kindMarker, ""), func(l *lease) (action, error) {
		stored, err := markerIn(l)
		if replaced = stored.Written == seen.Marker.Written; err != nil || !replaced {
			return leave, err
		}
		if l.Metadata.Annotations[markerKey] = string(text); !l.exists() {
			s.planSweep(l, s.sweepInterval())
		}
		return write, nil
	})
	return replaced && err == nil, err
}
