package zookeeper

import (
	"context"
	"errors"
	"strconv"

	"github.com/simba-go/simba/backend"
)

var errGateGone = errors.New("the store's recovery marker changed during the call")

// gate lies below the marker, and every grant's transaction checks for it. Its parent is named
// for the end of the latest recovery wait, so a new recovery replaces it, and a client that
// missed the recovery gets no grant. Checking the marker's version would not do, since that
// starts again at 0 on a new marker. The gate lies deeper than leases, shares and tickets, so ZooKeeper's
// deleteall deletes it before any of them.
func (l layout) gate(waitUntil int64) string {
	return dir(l.marker().child(strconv.FormatInt(waitUntil, 10))).child("gate")
}

// throughGate calls grant unless the store is in the wait of a recovery, and again
// for as long as it fails with errGateGone.
func (s *session) throughGate(ctx context.Context, grant func(gate string) error) (backend.Recovery, error) {
	for missed := ""; ; {
		pass, err := s.store.keeper.Admit(withSource(ctx, &markerWriter{session: s}), s.client)
		if err != nil {
			return backend.Recovery{}, err
		}
		gate := s.gate(pass.WaitUntil)
		if err := grant(gate); !errors.Is(err, errGateGone) {
			return pass.Recovery, err
		}
		var loss *backend.Loss
		if gate == missed {
			loss = new(backend.Loss) // The marker names a gate that is missing, so someone has edited the tree.
		}
		if _, err := s.checkMarker(ctx, loss); err != nil {
			return backend.Recovery{}, err
		}
		missed = gate
	}
}
