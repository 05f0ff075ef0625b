package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/internal/sqlstore"
)

// The server's error numbers that matter here.
const (
	recordChanged       = 1020
	databaseDenied      = 1044
	accessDenied        = 1045
	noDatabase          = 1046
	unknownDatabase     = 1049
	unknownColumn       = 1054
	tableDenied         = 1142
	unknownTable        = 1146
	lockWaitTimeout     = 1205
	deadlock            = 1213
	preventedByOption   = 1290
	definitionChanged   = 1412
	passwordlessDenied  = 1698
	readOnlyTransaction = 1792
	readOnlyMode        = 1836
)

// pool implements sqlstore.Driver.
type pool struct {
	db         *sql.DB
	autocommit *autocommit
}

func newPool(db *sql.DB) pool { return pool{db, new(autocommit)} }

func (p pool) Capacity() int { return p.db.Stats().MaxOpenConnections }

func (p pool) Run(ctx context.Context, st sqlstore.Statement) (count int64, err error) {
	counter := counterOf(st.SQL)
	st.SQL, st.Args = inline(st.SQL, st.Args), nil
	err = sqlstore.Borrow(ctx, p.db, func(conn *sql.Conn) error {
		err := p.autocommit.during(ctx, conn, func() (err error) {
			count, err = sqlstore.RunOn(ctx, conn, st, counter)
			return err
		})
		if isReadOnly(err) {
			sqlstore.Discard(conn) // The next connection may reach the new primary.
		}
		return err
	})
	return count, explain(err)
}

func counterOf(statement string) func(sql.Result) (int64, error) {
	if strings.Contains(statement, reportValue) {
		return sql.Result.LastInsertId
	}
	return sql.Result.RowsAffected
}

func (p pool) Create(ctx context.Context, statements []string) error {
	_, err := p.Run(ctx, sqlstore.Statement{SQL: statements[0]}) // It holds the table's indexes too.
	return err
}

func (pool) Classify(err error) sqlstore.Fault {
	switch number(err) {
	case deadlock, lockWaitTimeout, recordChanged, definitionChanged:
		return sqlstore.Conflict
	case unknownTable:
		return sqlstore.MissingTable
	case unknownColumn:
		return sqlstore.MissingColumn
	case tableDenied:
		return sqlstore.Denied
	default:
		return sqlstore.OtherFault
	}
}

func number(err error) uint16 {
	if server, ok := errors.AsType[*driver.MySQLError](err); ok {
		return server.Number
	}
	return 0
}

func isReadOnly(err error) bool {
	n := number(err)
	return n == preventedByOption || n == readOnlyTransaction || n == readOnlyMode
}

func explain(err error) error {
	switch n := number(err); {
	case n == accessDenied, n == passwordlessDenied:
		return fmt.Errorf("the user or the password is wrong: %w", err)
	case n == unknownDatabase, n == noDatabase:
		return fmt.Errorf("the database does not exist: %w", err)
	case n == databaseDenied:
		return fmt.Errorf("the database does not exist, or this user may not use it: %w", err)
	case isReadOnly(err):
		return fmt.Errorf("the server is read-only: %w", err)
	default:
		return sqlstore.ExplainNetwork(err)
	}
}
