package kubernetes

import "context"

// These methods serve `simba doctor`, which finds them on a store that was opened by URL.

// CountLeases counts the Leases of names, held or not.
func (o owned) CountLeases(ctx context.Context) (int, error) {
	rows, err := o.rows(ctx, kindName.selector())
	return len(rows), err
}

// StampsWrites says whether the API server's time shows on what we write, and in its answers.
func (o owned) StampsWrites(ctx context.Context) (bool, error) {
	marker, err := o.get(ctx, o.place(kindMarker, ""))
	if err == nil && !marker.exists() {
		err = errMissing
	}
	return !marker.writtenAt().IsZero() && !marker.read.date.IsZero(), err
}

// LeaseOf gives the name of a name's Lease.
func (o owned) LeaseOf(name string) string { return o.placeOfName(name).object }

// DeleteName deletes the Lease of a name that nobody else uses, with its state.
func (o owned) DeleteName(ctx context.Context, name string) error {
	return o.erase(ctx, o.placeOfName(name))
}
