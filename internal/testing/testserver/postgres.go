package testserver

import (
	"context"
	"net/url"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Durability says whether a SQL server flushes its commits to disk.
type Durability bool

const (
	// Durable keeps the server's defaults, for measurements and crashes.
	Durable Durability = true
	// Volatile is faster, and may lose commits if the server is killed.
	Volatile Durability = false
)

// SQLPassword is the password of the administrator of each SQL server.
const SQLPassword = "open-sesame"

var postgresProgram = Program{Name: "postgres", Dirs: []string{"/usr/lib/postgresql/*/bin"}, Debian: "postgresql"}

// Postgres is a PostgreSQL server with the database "postgres". Each setting is NAME=VALUE.
func Postgres(durability Durability, settings ...string) Spec {
	return Spec{
		Name: "postgres",
		User: "postgres",
		// After SIGTERM it would wait for its clients to leave.
		StopSignal: syscall.SIGINT,
		Prepare: func(ctx context.Context, s *Server) error {
			if err := s.WriteFile("password", SQLPassword); err != nil {
				return err
			}
			// Unlike SCRAM, "md5" costs a connection no time.
			return runPostgresTool(ctx, s, "initdb", "--pgdata=data", "--username=postgres",
				"--auth=md5", "--pwfile=password", "--encoding=UTF8", "--no-locale", "--no-sync")
		},
		Command: func(s *Server) ([]string, error) {
			program, err := postgresProgram.Find()
			command := []string{program, "-D", s.Path("data"), "-h", Host, "-p", strconv.Itoa(s.Port), "-k", "", "-N", "400"}
			if durability == Volatile {
				command = append(command, "-c", "fsync=off", "-c", "full_page_writes=off")
			}
			for _, setting := range settings {
				command = append(command, "-c", setting)
			}
			return command, err
		},
		Ready: postgresIsReady,
	}
}

// runPostgresTool runs a program of the server's own release.
func runPostgresTool(ctx context.Context, s *Server, tool string, args ...string) error {
	program, err := postgresProgram.Find()
	if err != nil {
		return err
	}
	if program, err = filepath.EvalSymlinks(program); err != nil {
		return err
	}
	return s.Run(ctx, filepath.Join(filepath.Dir(program), tool), args...)
}

// PostgresURL is the administrator's URL of a database at addr: that of a
// [Postgres], of a [PgBouncer], or of a proxy in front of one.
func PostgresURL(addr, database string) string {
	location := url.URL{Scheme: "postgres", User: url.UserPassword("postgres", SQLPassword), Host: addr, Path: database, RawQuery: "sslmode=disable"}
	return location.String()
}

func postgresIsReady(ctx context.Context, s *Server) error {
	conn, err := pgx.Connect(ctx, PostgresURL(s.Addr(), "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Ping(ctx)
}
