package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/simba-go/simba/backend"
)

// fieldManager is the name under which the API server notes the time of our writes.
const fieldManager = "simba"

// No read names a resourceVersion, so each sees every write that came before it, on any API server.

// get gives a blank Lease for one that is missing, and refuses one that is not ours.
func (s *store) get(ctx context.Context, at place) (*lease, error) {
	found, err := s.single(ctx, request{method: http.MethodGet, object: at.object})
	if errors.Is(err, errMissing) {
		blank := s.blank(at)
		blank.read = found.read
		return blank, nil
	}
	if err == nil && !s.owns(found, at.kind) {
		err = backend.Refused(&damageError{at.object, "lacks Simba's labels, so it is left alone: delete it, or choose another name or prefix"})
	}
	return found, err
}

// put creates a blank Lease, or replaces the very version that was read. With its uid, an
// update that comes late cannot create the Lease again.
func (s *store) put(ctx context.Context, l *lease) (*lease, error) {
	sent := *l
	sent.Metadata.ManagedFields = nil // The server then keeps its own.
	body, err := json.Marshal(sent)
	if err != nil {
		return nil, err
	}
	req := request{method: http.MethodPost, query: url.Values{"fieldManager": {fieldManager}}, body: body}
	if l.exists() {
		req.method, req.object = http.MethodPut, l.Metadata.Name
	}
	return s.single(ctx, req)
}

func (s *store) single(ctx context.Context, req request) (*lease, error) {
	var found lease
	at, err := s.api.call(ctx, req, &found)
	if found.read = at; err == nil && !found.exists() {
		err = errNoAPIServer
	}
	return &found, err
}

// preconditions are those of a deletion. Without a version, any will do.
type preconditions struct {
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

func (l *lease) unchanged() preconditions {
	return preconditions{l.Metadata.UID, l.Metadata.ResourceVersion}
}

// remove takes a Lease that is gone already for a success.
func (s *store) remove(ctx context.Context, object string, only preconditions) error {
	body, err := json.Marshal(map[string]preconditions{"preconditions": only})
	if err != nil {
		return err
	}
	if _, err = s.api.call(ctx, request{method: http.MethodDelete, object: object, body: body}, new(struct{})); errors.Is(err, errMissing) {
		return nil
	}
	return err
}

// listing is some of the store's Leases at one revision.
type listing struct {
	Kind     string     `json:"kind"`
	Metadata objectMeta `json:"metadata"`
	Items    []*lease   `json:"items"`
}

func (s *store) list(ctx context.Context, terms ...string) (listing, error) {
	var all listing
	at, err := s.api.call(ctx, request{method: http.MethodGet, query: url.Values{"labelSelector": {s.selector(terms...)}}}, &all)
	if err == nil && all.Kind != "LeaseList" {
		err = errNoAPIServer
	}
	for _, l := range all.Items {
		l.read = at
	}
	return all, err
}

// row is a line of `kubectl get leases`. It is a hundredth the size of a Lease that has state.
type row struct{ object, summary string }

type table struct {
	Columns []column `json:"columnDefinitions"`
	Rows    []struct {
		Cells []json.RawMessage `json:"cells"`
	} `json:"rows"`
}

type column struct {
	Name string `json:"name"`
}

func (s *store) rows(ctx context.Context, terms ...string) ([]row, error) {
	var t table
	_, err := s.api.call(ctx, request{
		method: http.MethodGet, accept: "application/json;as=Table;v=v1;g=meta.k8s.io",
		query: url.Values{"labelSelector": {s.selector(terms...)}, "includeObject": {"None"}},
	}, &t)
	if err != nil {
		return nil, err
	}
	name, holder := slices.Index(t.Columns, column{"Name"}), slices.Index(t.Columns, column{"Holder"})
	if name < 0 || holder < 0 {
		return nil, errNoAPIServer
	}
	rows := make([]row, len(t.Rows))
	for i, r := range t.Rows {
		if len(r.Cells) != len(t.Columns) || json.Unmarshal(r.Cells[name], &rows[i].object) != nil || json.Unmarshal(r.Cells[holder], &rows[i].summary) != nil {
			return nil, errNoAPIServer
		}
	}
	return rows, nil
}
