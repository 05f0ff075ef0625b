package kubernetes

import (
	"context"
	"errors"
)

// fetched is a Lease, which may be blank, or what is wrong with it.
type fetched struct {
	lease *lease
	err   error
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*damageError](err)
	return damaged
}

// getMany reads up to a number of Leases singly, and more with one list. A Lease that the
// selector's terms leave out may then come as blank.
func (s *store) getMany(ctx context.Context, places []place, singly int, terms ...string) ([]fetched, error) {
	results := make([]fetched, len(places))
	if len(places) <= singly {
		return results, forEach(ctx, places, func(ctx context.Context, i int, at place) error {
			l, err := s.get(ctx, at)
			if results[i] = (fetched{l, err}); isDamage(err) {
				return nil
			}
			return err
		})
	}
	all, err := s.list(ctx, terms...)
	byPlace := make(map[place]*lease, len(all.Items))
	for _, l := range all.Items {
		byPlace[l.place()] = l
	}
	for i, at := range places {
		if results[i].lease = byPlace[at]; results[i].lease == nil {
			results[i].lease = s.blank(at)
		}
	}
	return results, err
}

// survey is the records of some names, by name.
type survey struct {
	records map[string]*record
	damaged map[string]error
}

// readRecords reads whole Leases. A name that the terms leave out may seem never to have been used.
func (s *store) readRecords(ctx context.Context, names []string, terms ...string) (survey, error) {
	places := make([]place, len(names))
	for i, name := range names {
		places[i] = s.placeOfName(name)
	}
	results, err := s.getMany(ctx, places, few, terms...)
	if err != nil {
		return survey{}, err
	}
	found := survey{map[string]*record{}, map[string]error{}}
	for i, name := range names {
		if r, err := s.recordOf(results[i]); err != nil {
			found.damaged[name] = err
		} else {
			r.Name, found.records[name] = name, r
		}
	}
	return found, nil
}

func (s *store) recordOf(result fetched) (*record, error) {
	if result.err != nil {
		return nil, result.err
	}
	return s.decode(result.lease)
}

// summaries gives the rows of a list by their Leases' names.
func (s *store) summaries(ctx context.Context, terms ...string) (map[string]row, error) {
	rows, err := s.rows(ctx, terms...)
	byObject := make(map[string]row, len(rows))
	for _, r := range rows {
		byObject[r.object] = r
	}
	return byObject, err
}

// skimRecords finds the holders and the tickets of many names, without their state where it can.
// It leaves out those that have neither.
func (s *store) skimRecords(ctx context.Context, names []string) (survey, error) {
	rows, err := s.summaries(ctx, namesInUse)
	if err != nil {
		return survey{}, err
	}
	var (
		held      []*record
		contested []string
	)
	for _, name := range names {
		if row, inUse := rows[s.placeOfName(name).object]; !inUse {
			continue
		} else if r := row.record(name); r != nil {
			held = append(held, r)
		} else {
			contested = append(contested, name)
		}
	}
	found, err := s.readRecords(ctx, contested, namesInUse)
	if err != nil {
		return survey{}, err
	}
	for _, r := range held {
		found.records[r.Name] = r
	}
	return found, nil
}
