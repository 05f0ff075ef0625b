package simba4

import (
	"database/sql"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/simba-go/simba/internal/testing/testserver"
)

const inAnHour = `UNIX_TIMESTAMP() * 1000 + 3600000`

// MySQL is a database of its own with 4.x's tables.
type MySQL struct {
	URL string
	t   testing.TB
	db  *sql.DB
}

// NewMySQL makes the database on a test server.
func NewMySQL(t testing.TB, addr, database string) *MySQL {
	m := &MySQL{URL: testserver.MySQLURL(addr, database), t: t}
	connect := func(database string) {
		config := testserver.MySQLConfig(addr, database)
		config.InterpolateParams = true
		connector, err := mysql.NewConnector(config)
		check(t, err)
		db := sql.OpenDB(connector)
		t.Cleanup(func() { db.Close() })
		m.db = db
	}
	connect("")
	m.Exec(`CREATE DATABASE ` + database + ` CHARACTER SET utf8mb4`)
	connect(database)
	m.Exec(`CREATE TABLE simba_mutex (mutex varchar(200) NOT NULL PRIMARY KEY, acquired_at bigint unsigned NOT NULL DEFAULT 0,
		ttl_at bigint unsigned NOT NULL DEFAULT 0, transition_at bigint unsigned NOT NULL DEFAULT 0, owner_id varchar(128) NOT NULL DEFAULT '',
		version int unsigned NOT NULL DEFAULT 0, fencing_token bigint unsigned NOT NULL DEFAULT 0)`)
	m.Exec(`CREATE TABLE simba_member (group_name varchar(128) NOT NULL, member_id varchar(128) NOT NULL,
		expire_at bigint unsigned NOT NULL, PRIMARY KEY (group_name, member_id))`)
	return m
}

// Exec runs a statement as the administrator.
func (m *MySQL) Exec(statement string, args ...any) {
	m.t.Helper()
	_, err := m.db.Exec(statement, args...)
	check(m.t, err)
}

// Leave implements [Store].
func (m *MySQL) Leave(tokens map[string]int64) {
	for names := range slices.Chunk(slices.Collect(maps.Keys(tokens)), 5000) {
		var args []any
		for _, name := range names {
			args = append(args, name, tokens[name])
		}
		m.Exec(`REPLACE INTO simba_mutex (mutex, fencing_token) VALUES (?, ?)`+strings.Repeat(`, (?, ?)`, len(names)-1), args...)
	}
}

// Hold implements [Store]. The node stops as in a crash, and its id stays.
func (m *MySQL) Hold(mutex, owner string) (stop func()) {
	m.Exec(`UPDATE simba_mutex SET owner_id = ?, transition_at = `+inAnHour+` WHERE mutex = ?`, owner, mutex)
	return func() { m.Exec(`UPDATE simba_mutex SET transition_at = 1 WHERE mutex = ?`, mutex) }
}

// Join implements [Store].
func (m *MySQL) Join(group, member string) (stop func()) {
	m.Exec(`INSERT INTO simba_member VALUES (?, ?, `+inAnHour+`)`, group, member)
	return func() {
		m.Exec(`UPDATE simba_member SET expire_at = 1 WHERE group_name = ? AND member_id = ?`, group, member)
	}
}

// Dump implements [Store].
func (m *MySQL) Dump() (lines []string) {
	for _, table := range m.rows(`SHOW TABLES`) {
		lines = append(lines, table)
		for _, row := range m.rows(`SELECT * FROM ` + table) {
			lines = append(lines, table+" "+row)
		}
	}
	slices.Sort(lines)
	return lines
}

func (m *MySQL) rows(query string) (lines []string) {
	rows, err := m.db.Query(query)
	check(m.t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	check(m.t, err)
	cells, places := make([]string, len(columns)), make([]any, len(columns))
	for i := range cells {
		places[i] = &cells[i]
	}
	for rows.Next() {
		check(m.t, rows.Scan(places...))
		lines = append(lines, strings.Join(cells, " "))
	}
	check(m.t, rows.Err())
	return lines
}
