package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
)

type table struct{ name, columns string }

var (
	memberTable = table{"simba_member", "group_name, session_id"}
	// simba_member is first: if it is that of Simba 4.x, we stop before creating any table.
	coreTables = []table{
		memberTable,
		{"simba_session", "session_id, expires_at, metadata"},
		{"simba_lease", "name, session_id, token"},
	}
	stateTable     = table{"simba_state", "name, slot, token, seq, value"}
	ticketTable    = table{"simba_ticket", "place, name, session_id, id, share_limit, token, holder, revoked, added_at"}
	allTables      = slices.Concat(coreTables, []table{stateTable, ticketTable})
	oldMemberTable = table{"simba_member", "group_name, member_id, expire_at"}

	// everyTable joins all tables, so that one query shows whether any is missing.
	everyTable = joined(allTables)

	errOldMemberTable = backend.Refused(errors.New("the table simba_member is that of Simba 4.x, which has other columns; " +
		"stop every 4.x node, then run `simba migrate apply` to rename the table and carry the tokens over; nothing was altered"))
)

func joined(tables []table) table {
	var parts []string
	for i, t := range tables {
		parts = append(parts, fmt.Sprintf("(SELECT %s FROM %s) t%d", t.columns, t.name, i))
	}
	return table{name: strings.Join(parts, ", "), columns: "1"}
}

// ApplySchema creates the tables that are missing, and alters none.
func (s *Store) ApplySchema(ctx context.Context) error {
	for _, t := range allTables {
		if err := s.ensure(ctx, t, true); err != nil {
			return err
		}
	}
	s.tickets.notePresent()
	return nil
}

// prepare makes sure of the tables that a session cannot do without.
func (s *Store) prepare(ctx context.Context, log *slog.Logger) error {
	if err := s.probe(ctx, everyTable); err == nil || s.db.is(err, OtherFault) || s.db.is(err, Unusable) || s.db.is(err, Busy) {
		if err == nil {
			s.tickets.notePresent()
		}
		return err
	}
	for _, t := range coreTables {
		err := s.ensure(ctx, t, !s.cfg.KeepSchema)
		if s.db.is(err, MissingTable) || s.db.is(err, Denied) {
			return fmt.Errorf("%w; %s", err, s.schemaAdvice())
		} else if err != nil {
			return err
		}
	}
	s.tickets.absent.Store(nil)
	if err := s.withTickets(func() error { return s.ensure(ctx, ticketTable, !s.cfg.KeepSchema) }); err != nil {
		log.DebugContext(ctx, "locks are not served in order, and shared locks and semaphores are not available", "error", err)
	}
	if s.cfg.KeepSchema {
		return nil
	}
	if err := s.ensure(ctx, stateTable, true); err != nil {
		log.DebugContext(ctx, "checkpoints and calendar schedules are not available", "error", err)
	}
	return nil
}

func (s *Store) schemaAdvice() string {
	return "have the database's owner run `simba schema --apply`, or the script that `simba schema --dialect " +
		s.dialect.Name + "` prints, and grant this account SELECT, INSERT, UPDATE and DELETE on the tables"
}

// ensure looks before it creates, since even CREATE TABLE IF NOT EXISTS needs
// the right to create.
func (s *Store) ensure(ctx context.Context, t table, create bool) error {
	err := s.probe(ctx, t)
	switch {
	case s.db.is(err, MissingColumn):
		return s.explainColumns(ctx, t, err)
	case !s.db.is(err, MissingTable):
		return err
	case create:
		if err = s.db.try(ctx, func(ctx context.Context) error { return s.db.driver.Create(ctx, s.definition(t)) }); err == nil {
			return nil
		}
		err = fmt.Errorf("cannot create the table %s: %w", t.name, err)
	default:
		err = backend.Refused(fmt.Errorf("the table %s is missing, and create-schema is off: %w", t.name, err))
	}
	return cmp.Or(s.db.refuseIfElsewhere(ctx), err)
}

func (s *Store) explainColumns(ctx context.Context, t table, err error) error {
	if t.name == oldMemberTable.name && s.probe(ctx, oldMemberTable) == nil {
		return errOldMemberTable
	}
	return fmt.Errorf("the table %s is not Simba's, which has the columns %s: %w", t.name, t.columns, err)
}

func (s *Store) probe(ctx context.Context, t table) error {
	_, err := Query(ctx, s.db, func(*struct{}) []any { return nil }, "SELECT "+t.columns+" FROM "+t.name+" WHERE 1 = 0")
	return err
}

// definition finds the statements of a table in the script.
func (s *Store) definition(t table) []string {
	script := strings.ReplaceAll(s.dialect.Script, "\r", "") // Git may check it out with CRLF.
	for part := range strings.SplitSeq(script, "\n\n") {
		if strings.Contains(part, "CREATE TABLE IF NOT EXISTS "+t.name+" ") {
			statements := strings.Split(strings.TrimRight(part, ";\n"), ";\n")
			for i, statement := range statements {
				statements[i] = s.dialect.Expand(statement)
			}
			return statements
		}
	}
	return nil
}
