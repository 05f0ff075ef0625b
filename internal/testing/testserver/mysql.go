package testserver

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"strconv"

	"github.com/go-sql-driver/mysql"
)

var (
	mariaDBProgram = Program{Name: "mariadbd", Dirs: []string{"/usr/sbin"}, Debian: "mariadb-server"}
	mariaDBInstall = Program{Name: "mariadb-install-db", Debian: "mariadb-server"}
	mySQLProgram   = Program{Name: "mysqld", Conda: "mysql-server", Dirs: []string{"/usr/sbin"}, Accept: func(path string) bool {
		version, err := exec.Command(path, "--version").Output()
		return err == nil && !bytes.Contains(version, []byte("MariaDB"))
	}}
)

// mySQLSetUp runs at each start.
const mySQLSetUp = `CREATE DATABASE IF NOT EXISTS simba;
CREATE USER IF NOT EXISTS 'root'@'127.0.0.1';
ALTER USER 'root'@'127.0.0.1' IDENTIFIED BY '` + SQLPassword + `';
GRANT ALL ON *.* TO 'root'@'127.0.0.1' WITH GRANT OPTION;
`

// MySQL is a MySQL server with the database "simba". Each flag is --NAME=VALUE.
func MySQL(durability Durability, flags ...string) Spec {
	own := []string{"--mysqlx=OFF"}
	if durability == Volatile {
		own = append(own, "--sync-binlog=0", "--innodb-redo-log-capacity=16M")
	}
	return mySQLFamily("mysql", mySQLProgram, mySQLProgram, []string{"--initialize-insecure"}, durability, append(own, flags...))
}

// MariaDB is [MySQL] for MariaDB.
func MariaDB(durability Durability, flags ...string) Spec {
	install := []string{"--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"}
	return mySQLFamily("mariadb", mariaDBProgram, mariaDBInstall, install, durability, flags)
}

// The server runs as the caller, since no other account may be able to reach a
// conda environment.
func mySQLFamily(name string, server, installer Program, install []string, durability Durability, flags []string) Spec {
	common := func(s *Server) []string {
		args := []string{"--no-defaults", "--datadir=" + s.Path("data"), "--tmpdir=" + s.Dir}
		if os.Geteuid() == 0 {
			args = append(args, "--user=root")
		}
		if durability == Volatile {
			args = append(args, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--performance-schema=OFF")
		}
		return args
	}
	return Spec{
		Name: name,
		Prepare: func(ctx context.Context, s *Server) error {
			program, err := installer.Find()
			if err != nil {
				return err
			}
			return errors.Join(s.WriteFile("set-up.sql", mySQLSetUp), s.Run(ctx, program, append(common(s), install...)...))
		},
		Command: func(s *Server) ([]string, error) {
			program, err := server.Find()
			command := append([]string{program}, common(s)...)
			command = append(command, "--bind-address="+Host, "--port="+strconv.Itoa(s.Port), "--socket="+s.Path("socket"),
				"--skip-name-resolve", "--max-connections=500", "--init-file="+s.Path("set-up.sql"))
			return append(command, flags...), err
		},
		Ready: func(ctx context.Context, s *Server) error { return tellMySQL(ctx, s, "DO 1") },
	}
}

// MySQLURL is the administrator's store URL of a database at addr: that of a
// [MySQL], of a [MariaDB], or of a proxy in front of one. It turns TLS off, so
// that a proxy can read the statements.
func MySQLURL(addr, database string) string {
	location := url.URL{Scheme: "mysql", User: url.UserPassword("root", SQLPassword), Host: addr, Path: database, RawQuery: "tls=false"}
	return location.String()
}

// MySQLConfig is [MySQLURL] for the driver.
func MySQLConfig(addr, database string) *mysql.Config {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = "root", SQLPassword, "tcp", addr, database
	config.Logger = &mysql.NopLogger{}
	return config
}
