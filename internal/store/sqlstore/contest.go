package sqlstore

import (
	"context"
	"slices"

	"github.com/simba-go/simba/backend"
)

// contest is the long way of an acquire: read, then take what nobody holds.
func (s *Session) contest(ctx context.Context, applicant Applicant, names []string) (map[string]backend.Answer, error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := s.inspectAfterExpiry(ctx, applicant, names)
	if err != nil {
		return nil, err
	}
	fronts, err := s.readQueued(ctx, rows)
	if err != nil {
		return nil, err
	}
	var (
		answers = make(map[string]backend.Answer, len(names))
		free    vacancies
		again   bool
	)
	for _, name := range names {
		row, f := rows.leases[name], fronts[name]
		if f != nil {
			row = f.lease
		}
		switch sound := row == nil || row.damage() == nil; {
		case sound && f != nil && !f.isTaken() && len(f.queue) > 0:
			answers[name] = f.refuseAcquire()
		case row == nil, sound && (row.owner() == "" || !row.expiry.at.present || f != nil && row.isShared()):
			free.add(name, row)
		default:
			answers[name] = s.answer(row, backend.AlreadyGranted)
			again = again || answers[name].Outcome == backend.AlreadyGranted
		}
	}
	if again {
		// An earlier call made the grant, and may have failed before replicas had it. This
		// write extends the session, and waits until they have both.
		if err := s.renew(ctx, s.db); err != nil {
			return nil, err
		}
	}
	return answers, s.take(ctx, applicant, free, answers)
}

// readQueued reads the fronts of the names that only tickets or shares may keep from an acquire.
func (s *Session) readQueued(ctx context.Context, rows inspection) (fronts map[string]*front, err error) {
	var names []string
	for name := range rows.queued {
		if row := rows.leases[name]; row == nil || !row.held() || row.isShared() {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	err = s.store.ifTickets(func() (err error) {
		fronts, err = (&frontReader{db: s.db}).read(ctx, names)
		return err
	})
	return fronts, err
}

// vacancies are names that nobody holds: those with no row, and the rows of the others.
type vacancies struct {
	unknown []string
	unheld  []Record
}

func (v *vacancies) add(name string, row *leaseRow) {
	if row == nil {
		v.unknown = append(v.unknown, name)
	} else {
		v.unheld = append(v.unheld, row.record())
	}
}

// grant gives the applicant those that are still as they were read.
func (v *vacancies) grant(ctx context.Context, db *DB, a Applicant) (inserted, taken Written, err error) {
	if len(v.unknown) > 0 {
		slices.Sort(v.unknown) // Inserts in one order do not deadlock.
		inserted, err = db.Write(ctx, db.dialect.Insert, a.Session, a.WaitUntil, a.Instance, v.unknown)
	}
	if len(v.unheld) > 0 && err == nil {
		if taken, err = db.Write(ctx, db.dialect.Take, a.Session, a.WaitUntil, a.Instance, v.unheld); taken.Rows == int64(len(v.unheld)) {
			dropSharers(ctx, db, v.unheld)
		}
	}
	return inserted, taken, err
}

// take asks for vacant names, and answers them.
func (s *Session) take(ctx context.Context, a Applicant, free vacancies, answers map[string]backend.Answer) error {
	inserted, taken, err := free.grant(ctx, s.db, a)
	if err != nil {
		return err
	}
	unknown, unheld := free.unknown, free.unheld
	if inserted.reportsAll(len(unknown)) && taken.reportsAll(len(unheld)) {
		for _, name := range unknown {
			answers[name] = granted(inserted.Reported)
		}
		for _, record := range unheld {
			answers[record.Name] = granted(max(record.Token+1, taken.Reported))
		}
		return nil
	}
	// A count says neither which names were granted, nor with what tokens.
	outcome := backend.Granted
	if inserted.Rows+taken.Rows == 0 {
		outcome = backend.AlreadyGranted
	}
	rows, err := s.inspect(ctx, a, append(unknown, Names(unheld)...))
	for name, row := range rows.leases {
		answers[name] = s.answer(row, outcome)
	}
	if err == nil {
		s.endFences(ctx, a, unheld, rows.leases)
	}
	return err
}

// reportsAll says that a write granted every name and reported its clock, from which
// the tokens follow without a read.
func (w Written) reportsAll(names int) bool {
	return names == 0 || w.Rows == int64(names) && w.Reported > 0
}

// answer describes a row that this call will not write to.
func (s *Session) answer(row *leaseRow, ifOurs backend.Outcome) backend.Answer {
	switch err := row.damage(); {
	case err != nil:
		return backend.Answer{Outcome: backend.Failed, Err: err}
	case row.owner() == s.id:
		return backend.Answer{Outcome: ifOurs, Token: row.token.value}
	case row.held():
		return backend.Answer{Outcome: backend.Held, Holder: row.holder()}
	default:
		return backend.Answer{Outcome: backend.Busy}
	}
}
