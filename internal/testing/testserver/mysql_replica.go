package testserver

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/go-sql-driver/mysql"
)

// The flags of the two servers of a [MySQLPair]. MySQL's binary log is on anyway.
const (
	MySQLPrimaryFlag = "--log-bin=binlog"
	MySQLReplicaFlag = "--server-id=2"
)

// MySQLPair is two servers, both [MySQL] or both [MariaDB], one of them the other's
// asynchronous replica. It implements [Pair].
type MySQLPair struct{ Primary, Replica *Server }

// replicationWords is what MySQL and MariaDB spell differently.
type replicationWords struct{ follow, from, readOnly, await string }

func (p MySQLPair) words() replicationWords {
	if p.Primary.spec.Name == "mariadb" {
		return replicationWords{
			follow: `CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_PASSWORD = '%s', MASTER_USE_GTID = no`,
			from:   ", MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s", readOnly: "read_only", await: "MASTER_POS_WAIT",
		}
	}
	return replicationWords{
		follow: `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = 'root', SOURCE_PASSWORD = '%s', GET_SOURCE_PUBLIC_KEY = 1`,
		from:   ", SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s", readOnly: "super_read_only", await: "SOURCE_POS_WAIT",
	}
}

// PairMySQL makes a new server, started with [MySQLReplicaFlag], a read-only replica
// of one that was started with [MySQLPrimaryFlag]. MariaDB's administrator can
// write to it all the same.
func PairMySQL(ctx context.Context, primary, replica *Server) (MySQLPair, error) {
	p := MySQLPair{primary, replica}
	return p, p.follow(ctx, "")
}

// PairMySQLFromCopy is [PairMySQL] for a primary whose log would take long to replay. The
// replica begins with a copy of the database "simba" alone.
func PairMySQLFromCopy(ctx context.Context, primary, replica *Server) (MySQLPair, error) {
	p := MySQLPair{primary, replica}
	position, err := p.copyDatabase(ctx)
	if err != nil {
		return p, err
	}
	return p, p.follow(ctx, fmt.Sprintf(p.words().from, position[0], position[1]))
}

func (p MySQLPair) follow(ctx context.Context, from string) error {
	follow := fmt.Sprintf(p.words().follow, Host, p.Primary.Port, SQLPassword) + from
	if err := tellMySQL(ctx, p.Replica, follow, "SET GLOBAL "+p.words().readOnly+" = 1"); err != nil {
		return err
	}
	return p.CatchUp(ctx)
}

// position is the file and the offset at which the primary's log ends.
func (p MySQLPair) position(ctx context.Context) ([]string, error) {
	position, err := askMySQL(ctx, p.Primary, "SHOW BINARY LOG STATUS")
	if err != nil {
		return askMySQL(ctx, p.Primary, "SHOW MASTER STATUS") // as MariaDB and MySQL 8.0 spell it
	}
	return position, nil
}

// CatchUp implements [Pair].
func (p MySQLPair) CatchUp(ctx context.Context) error {
	if err := tellMySQL(ctx, p.Replica, "START REPLICA"); err != nil {
		return err
	}
	position, err := p.position(ctx)
	if err != nil {
		return err
	}
	await := fmt.Sprintf("SELECT COALESCE(%s('%s', %s, 1), -1) >= 0", p.words().await, position[0], position[1])
	return awaitCondition(ctx, "the replica has caught up", func(ctx context.Context) (bool, error) {
		reached, err := askMySQL(ctx, p.Replica, await)
		return err == nil && reached[0] == "1", err
	})
}

// Lag implements [Pair].
func (p MySQLPair) Lag(ctx context.Context) error {
	if err := p.CatchUp(ctx); err != nil {
		return err
	}
	return tellMySQL(ctx, p.Replica, "STOP REPLICA")
}

// Promote implements [Pair].
func (p MySQLPair) Promote(ctx context.Context) error {
	return tellMySQL(ctx, p.Replica, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = 0")
}

func connectMySQL(s *Server) (*sql.DB, error) {
	connector, err := mysql.NewConnector(MySQLConfig(s.Addr(), "simba"))
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func tellMySQL(ctx context.Context, s *Server, statements ...string) error {
	db, err := connectMySQL(s)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// askMySQL returns the first row of a result.
func askMySQL(ctx context.Context, s *Server, query string) ([]string, error) {
	db, err := connectMySQL(s)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := readAll[string](ctx, db, query)
	if err != nil || len(rows) == 0 {
		return nil, fmt.Errorf("%s: %w", query, cmp.Or(err, sql.ErrNoRows))
	}
	return rows[0], nil
}
