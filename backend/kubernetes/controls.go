package kubernetes

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// valueKey has a control's value. Its version is its summary, so that rows show whether any has changed.
const valueKey = ownKeys + "value"

// controlOf gives the zero control for a blank Lease.
func controlOf(l *lease) (backend.Control, error) {
	value, err := base64.StdEncoding.DecodeString(l.Metadata.Annotations[valueKey])
	control := backend.Control{Version: number(l.Spec.HolderIdentity), Value: value}
	if l.exists() && (err != nil || control.Version <= 0) {
		return control, backend.Refused(&damageError{l.Metadata.Name, "is a damaged control: delete it"})
	}
	return control, nil
}

func controlsIn(all []*lease) (_ map[string]backend.Control, err error) {
	controls := map[string]backend.Control{}
	for _, l := range all {
		if l.kind() != kindControl || !l.exists() {
			continue
		}
		if controls[l.id()], err = controlOf(l); err != nil {
			return nil, err
		}
	}
	return controls, nil
}

// revisionOf comes from the keys and versions alone, so it means the same after a restore.
func revisionOf(controls []row) string {
	lines := make([]string, len(controls))
	for i, r := range controls {
		lines[i] = r.object + " " + r.summary
	}
	slices.Sort(lines)
	return digest(strings.Join(lines, "\n"))
}

func (s *session) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (res backend.ReadControlsResult, err error) {
	var found []*lease
	switch {
	case req.Key != "":
		l, err := s.get(ctx, s.place(kindControl, req.Key))
		if err != nil {
			return res, err
		}
		found = append(found, l)
	case req.Unless != "":
		rows, err := s.rows(ctx, kindControl.selector())
		if err != nil || revisionOf(rows) == req.Unless {
			return backend.ReadControlsResult{Revision: req.Unless, StoreTime: s.api.clock.now()}, err
		}
		fallthrough
	default:
		all, err := s.list(ctx, kindControl.selector())
		if err != nil {
			return res, err
		}
		rows := make([]row, len(all.Items))
		for i, l := range all.Items {
			rows[i] = row{l.Metadata.Name, l.Spec.HolderIdentity}
		}
		found, res.Revision = all.Items, revisionOf(rows)
	}
	res.StoreTime = s.api.clock.now()
	res.Controls, err = controlsIn(found)
	return res, err
}

func (s *session) WriteControl(ctx context.Context, req backend.WriteControlRequest) error {
	return s.edit(ctx, s.place(kindControl, req.Key), func(l *lease) (action, error) {
		switch stored, err := controlOf(l); {
		case err != nil:
			return leave, err
		case !req.Follows(stored.Version):
			return leave, backend.ErrStaleWrite
		case req.IsDone(stored.Version):
			return leave, nil
		case len(req.Control.Value) == 0:
			return erase, nil
		}
		l.Spec.HolderIdentity = strconv.FormatInt(req.Control.Version, 10)
		l.Metadata.Annotations[valueKey] = base64.StdEncoding.EncodeToString(req.Control.Value)
		return write, nil
	})
}
