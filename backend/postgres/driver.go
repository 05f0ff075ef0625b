package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/simba-go/simba/internal/sqlstore"
)

// The SQLSTATE codes that matter here.
const (
	uniqueViolation      = "23505"
	readOnly             = "25006"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	unknownDatabase      = "3D000"
	serializationFailure = "40001"
	deadlock             = "40P01"
	notPermitted         = "42501"
	undefinedColumn      = "42703"
	duplicateObject      = "42710"
	undefinedTable       = "42P01"
	duplicateTable       = "42P07"
)

// schemaLock is the advisory lock of those who create tables: "simba" in ASCII.
const schemaLock = "495690867297"

// driver implements sqlstore.Driver.
type driver struct{ pool }

func (d driver) Run(ctx context.Context, st sqlstore.Statement) (int64, error) {
	st.Args = arguments(st.Args)
	count, err := d.run(ctx, st)
	return count, explain(err)
}

// Create sends one message, which the server runs as one transaction.
func (d driver) Create(ctx context.Context, statements []string) error {
	_, err := d.Run(ctx, sqlstore.Statement{SQL: "SELECT pg_advisory_xact_lock(" + schemaLock + ");\n" + strings.Join(statements, ";\n")})
	switch sqlState(err) {
	case uniqueViolation, duplicateTable, duplicateObject:
		// Someone who takes no such lock was first, and has committed.
		_, err = d.Run(ctx, sqlstore.Statement{SQL: strings.Join(statements, ";\n")})
	}
	return err
}

func (driver) Classify(err error) sqlstore.Fault {
	switch sqlState(err) {
	case serializationFailure, deadlock:
		return sqlstore.Conflict
	case undefinedTable:
		return sqlstore.MissingTable
	case undefinedColumn:
		return sqlstore.MissingColumn
	case notPermitted:
		return sqlstore.Denied
	default:
		return sqlstore.OtherFault
	}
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
