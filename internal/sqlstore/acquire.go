package sqlstore

import (
	"context"
	"slices"

	"github.com/simba-go/simba/backend"
)

// Acquire implements backend.Session.
func (s *Session) Acquire(ctx context.Context, req backend.AcquireRequest) (backend.AcquireResult, error) {
	if s.over.Load() {
		return backend.AcquireResult{}, backend.ErrSessionExpired
	}
	answers := make([]backend.Answer, 0, len(req.Names))
	for names := range slices.Chunk(req.Names, s.store.dialect.MaxBatch) {
		tokens := make([]int64, len(names))
		if err := s.store.dialect.TakeFree(ctx, s.store.db, s.id, names, tokens); err != nil {
			return backend.AcquireResult{}, err
		}
		var rest []string
		for i, name := range names {
			if tokens[i] == 0 {
				rest = append(rest, name)
			}
		}
		contested, err := s.contest(ctx, rest)
		if err != nil {
			return backend.AcquireResult{}, err
		}
		for i, name := range names {
			if tokens[i] == 0 {
				answers = append(answers, contested[name])
			} else {
				answers = append(answers, granted(tokens[i]))
			}
		}
	}
	return backend.AcquireResult{Answers: answers}, nil
}

func granted(token int64) backend.Answer {
	return backend.Answer{Outcome: backend.Granted, Token: token}
}

// contest is the long way of an acquire: read, then take what nobody holds.
func (s *Session) contest(ctx context.Context, names []string) (map[string]backend.Answer, error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := s.inspectAndBury(ctx, names)
	if err != nil {
		return nil, err
	}
	var (
		answers = make(map[string]backend.Answer, len(names))
		unknown []string
		vacant  []Record
		again   bool
	)
	for _, name := range names {
		row, exists := rows[name]
		switch {
		case !exists:
			unknown = append(unknown, name)
		case row.damage() == nil && (row.owner() == "" || !row.expiry.at.present):
			vacant = append(vacant, row.record())
		default:
			answers[name] = s.answer(row, backend.AlreadyGranted)
			again = again || answers[name].Outcome == backend.AlreadyGranted
		}
	}
	if again {
		// The write extends the grant, and waits until replicas have it too.
		if err := s.renew(ctx, s.store.db); err != nil {
			return nil, err
		}
	}
	return answers, s.take(ctx, unknown, vacant, answers)
}

// take asks for names with no row and for vacant ones, and answers them.
func (s *Session) take(ctx context.Context, unknown []string, vacant []Record, answers map[string]backend.Answer) (err error) {
	var inserted, claimed int64
	if len(unknown) > 0 {
		slices.Sort(unknown) // Inserts in one order do not deadlock.
		if inserted, err = s.store.db.Exec(ctx, s.store.dialect.Insert, s.id, unknown); err != nil {
			return err
		}
	}
	if len(vacant) > 0 {
		if claimed, err = s.store.db.Exec(ctx, s.store.dialect.Claim, s.id, vacant); err != nil {
			return err
		}
	}
	asked := unknown
	for _, name := range unknown {
		answers[name] = granted(1)
	}
	for _, record := range vacant {
		answers[record.Name] = granted(record.Token + 1)
		asked = append(asked, record.Name)
	}
	if inserted+claimed == int64(len(asked)) {
		return nil
	}
	// Some were lost, and a count does not say which.
	outcome := backend.Granted
	if inserted+claimed == 0 {
		outcome = backend.AlreadyGranted
	}
	rows, err := s.inspect(ctx, asked)
	for _, name := range asked {
		answers[name] = backend.Answer{Outcome: backend.Busy}
		if row, exists := rows[name]; exists {
			answers[name] = s.answer(row, outcome)
		}
	}
	return err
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

// inspectAndBury is inspect, after deleting the expired sessions that it finds.
func (s *Session) inspectAndBury(ctx context.Context, names []string) (map[string]*leaseRow, error) {
	rows, err := s.inspect(ctx, names)
	var expired []string
	for _, row := range rows {
		if row.expiry.at.valid && !row.expiry.live() {
			expired = append(expired, row.session.String)
		}
	}
	if len(expired) == 0 {
		return rows, err
	}
	slices.Sort(expired)
	if _, err := s.store.db.Exec(ctx, s.store.dialect.Bury, slices.Compact(expired)); err != nil {
		return nil, err
	}
	return s.inspect(ctx, names)
}

// inspect reads the rows of the names, and fails if this session is over.
func (s *Session) inspect(ctx context.Context, names []string) (map[string]*leaseRow, error) {
	const statement = readLeases + ` UNION ALL SELECT '', session_id, 0, expires_at, {now}, '' FROM simba_session WHERE session_id = $2`
	rows, err := Query(ctx, s.store.db, (*leaseRow).columns, statement, names, s.id)
	if err != nil {
		return nil, err
	}
	byName, live := make(map[string]*leaseRow, len(rows)), false
	for i, row := range rows {
		if row.name == "" {
			live = row.held()
		} else {
			byName[row.name] = &rows[i]
		}
	}
	if !live || s.over.Load() {
		if err := s.renew(ctx, s.store.db); err != nil {
			return nil, err
		}
	}
	return byName, nil
}
