package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// The server's error numbers that matter here.
const (
	recordChanged        = 1020
	tooManyConnections   = 1040
	databaseDenied       = 1044
	accessDenied         = 1045
	noDatabase           = 1046
	unknownDatabase      = 1049
	unknownColumn        = 1054
	unknownConnection    = 1094
	killDenied           = 1095
	hostDenied           = 1130
	tableDenied          = 1142
	columnDenied         = 1143
	unknownTable         = 1146
	unknownVariable      = 1193
	tooManyOfTheUser     = 1203
	lockWaitTimeout      = 1205
	deadlock             = 1213
	accountAtLimit       = 1226
	preventedByOption    = 1290
	pluginNotLoaded      = 1524
	definitionChanged    = 1412
	passwordlessDenied   = 1698
	readOnlyTransaction  = 1792
	mustChangePassword   = 1820
	readOnlyMode         = 1836
	passwordExpired      = 1862
	accountLocked        = 3118
	lockedNoWait         = 3572
	mariaDBAccountLocked = 4151
)

// pool implements sqlstore.Driver.
type pool struct {
	db         *sql.DB
	autocommit *autocommit
}

func newPool(db *sql.DB) pool { return pool{db, new(autocommit)} }

// usersPool is a pool that the application uses too.
type usersPool struct{ pool }

func (p usersPool) Reserve() (release func()) { return sqlstore.KeepBack(p.db) }

func (p pool) Capacity() int { return p.db.Stats().MaxOpenConnections }

func (p pool) Run(ctx context.Context, st sqlstore.Statement) (written sqlstore.Written, err error) {
	reader := readerOf(st.SQL)
	st.SQL, st.Args = inline(st.SQL, st.Args), nil
	err = sqlstore.Borrow(ctx, p.db, st.Priority, func(conn *sql.Conn) error {
		err := p.autocommit.during(ctx, conn, func() (err error) {
			written, err = sqlstore.RunOn(ctx, conn, st, reader)
			return err
		})
		if isReadOnly(err) {
			sqlstore.Discard(conn) // The next connection may reach the new primary.
		}
		return err
	})
	return written, explain(err)
}

func readerOf(statement string) func(sql.Result) (sqlstore.Written, error) {
	if strings.Contains(statement, reportValue) {
		return readReport
	}
	return sqlstore.RowsAffected
}

func readReport(result sql.Result) (sqlstore.Written, error) {
	rows, rowsErr := result.RowsAffected()
	value, err := result.LastInsertId()
	return sqlstore.Written{Rows: rows, Reports: true, Reported: value}, errors.Join(rowsErr, err)
}

func (p pool) Create(ctx context.Context, statements []string) error {
	_, err := p.Run(ctx, sqlstore.Statement{SQL: statements[0], Priority: sqlstore.Ordinary}) // It holds the table's indexes too.
	return err
}

func (pool) Classify(err error) sqlstore.Fault {
	switch number(err) {
	case deadlock, lockWaitTimeout, recordChanged, definitionChanged:
		return sqlstore.Conflict
	case tooManyConnections, tooManyOfTheUser, accountAtLimit:
		return sqlstore.Busy
	case unknownTable:
		return sqlstore.MissingTable
	case unknownColumn:
		return sqlstore.MissingColumn
	case tableDenied, columnDenied:
		return sqlstore.Denied
	case accessDenied, passwordlessDenied, pluginNotLoaded, hostDenied, databaseDenied, unknownDatabase, noDatabase,
		mustChangePassword, passwordExpired, accountLocked, mariaDBAccountLocked:
		return sqlstore.Unusable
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
	case n == pluginNotLoaded: // MySQL 8.4 also says this of some users that it does not have.
		return fmt.Errorf("the user is unknown, or logs in by a method that the server has turned off: %w", err)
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
