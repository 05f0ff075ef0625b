package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
)

// The SQLSTATE codes that matter here.
const (
	protocolViolation    = "08P01"
	uniqueViolation      = "23505"
	readOnly             = "25006"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	unknownDatabase      = "3D000"
	unknownSchema        = "3F000"
	serializationFailure = "40001"
	deadlock             = "40P01"
	notPermitted         = "42501"
	undefinedColumn      = "42703"
	duplicateObject      = "42710"
	undefinedTable       = "42P01"
	duplicateTable       = "42P07"
	tooManyConnections   = "53300"
)

// driver implements sqlstore.Driver.
type driver struct {
	pool
	schema schema
}

func (d driver) Run(ctx context.Context, st sqlstore.Statement) (sqlstore.Written, error) {
	st.Args = arguments(st.Args)
	count, err := d.run(ctx, st)
	return sqlstore.Written{Rows: count}, explain(err)
}

// Create sends one message, which the server runs as one transaction.
func (d driver) Create(ctx context.Context, statements []string) error {
	creation := sqlstore.Statement{SQL: strings.Join(append(d.schema.beforeCreating(), statements...), ";\n"), Priority: sqlstore.Ordinary}
	_, err := d.Run(ctx, creation)
	switch sqlState(err) {
	case uniqueViolation, duplicateTable, duplicateObject:
		// Someone who takes no lock was first, and has committed.
		_, err = d.Run(ctx, creation)
	case unknownSchema:
		return backend.Refused(fmt.Errorf("the schema does not exist, or this role may not use it: %w", err))
	}
	return err
}

func (driver) Classify(err error) sqlstore.Fault {
	switch sqlState(err) {
	case tooManyConnections:
		return sqlstore.Busy
	case serializationFailure, deadlock:
		return sqlstore.Conflict
	case undefinedTable, unknownSchema:
		return sqlstore.MissingTable
	case undefinedColumn:
		return sqlstore.MissingColumn
	case notPermitted:
		return sqlstore.Denied
	case invalidAuthorization, invalidPassword, unknownDatabase:
		return sqlstore.Unusable
	case protocolViolation:
		// PgBouncer gives this code to outages too, so only its words tell.
		switch text := err.Error(); {
		case strings.Contains(text, "authentication failed"), strings.Contains(text, "no such database"):
			return sqlstore.Unusable
		case strings.Contains(text, "no more connections allowed"), strings.Contains(text, "client connections exceeded"),
			strings.Contains(text, "query_wait_timeout"):
			return sqlstore.Busy
		}
	}
	return sqlstore.OtherFault
}

// serverError is implemented by the errors of pgx and of lib/pq.
type serverError interface {
	error
	SQLState() string
}

func sqlState(err error) string {
	if server, ok := errors.AsType[serverError](err); ok {
		return server.SQLState()
	}
	return ""
}

func explain(err error) error {
	switch sqlState(err) {
	case invalidPassword:
		return fmt.Errorf("the user or the password is wrong: %w", err)
	case invalidAuthorization:
		return fmt.Errorf("the server does not let this user in: %w", err)
	case unknownDatabase:
		return fmt.Errorf("the database does not exist: %w", err)
	case readOnly:
		return fmt.Errorf("the server is read-only: %w", err)
	default:
		return sqlstore.ExplainNetwork(err)
	}
}

// arguments writes lists as array literals, which every driver can send.
func arguments(args []any) []any {
	ready := make([]any, 0, len(args)+2)
	for _, arg := range args {
		switch arg := arg.(type) {
		case []string:
			ready = append(ready, array(arg, func(text string) string { return text }))
		case []sqlstore.Record:
			ready = append(ready,
				array(arg, func(r sqlstore.Record) string { return r.Name }),
				array(arg, func(r sqlstore.Record) string { return r.Session }),
				array(arg, func(r sqlstore.Record) string { return strconv.FormatInt(r.Token, 10) }))
		case []int64:
			ready = append(ready, array(arg, func(id int64) string { return strconv.FormatInt(id, 10) }))
		case []sqlstore.NewTicket:
			ready = append(ready,
				array(arg, func(t sqlstore.NewTicket) string { return t.Name }),
				array(arg, func(t sqlstore.NewTicket) string { return strconv.FormatInt(t.ID, 10) }),
				array(arg, func(t sqlstore.NewTicket) string { return strconv.FormatInt(t.Limit, 10) }))
		case []sqlstore.StateWrite:
			ready = append(ready, stateArrays(arg)...)
		default:
			ready = append(ready, arg)
		}
	}
	return ready
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func array[T any](items []T, text func(T) string) string {
	literal := []byte{'{'}
	for i, item := range items {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = append(append(append(literal, '"'), elementEscaper.Replace(text(item))...), '"')
	}
	return string(append(literal, '}'))
}
