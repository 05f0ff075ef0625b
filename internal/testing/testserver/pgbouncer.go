package testserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

var pgBouncerProgram = Program{Name: "pgbouncer", Dirs: []string{"/usr/sbin"}}

// PgBouncer pools every database of a [Postgres] in transaction mode, with that
// many server connections for each. Reach it with [PostgresURL]. More settings are NAME = VALUE.
func PgBouncer(postgres *Server, connections int, more ...string) Spec {
	const settings = `[databases]
* = host=%[1]s port=%[2]d
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]d
unix_socket_dir =
auth_type = md5
auth_file = users
pool_mode = transaction
default_pool_size = %[4]d
max_client_conn = 1000
log_connections = 0
log_disconnections = 0
`
	return Spec{
		Name: "pgbouncer",
		User: "postgres",
		Prepare: func(_ context.Context, s *Server) error {
			return errors.Join(
				s.WriteFile("users", fmt.Sprintf("%q %q\n", "postgres", SQLPassword)),
				s.WriteFile("pgbouncer.ini", fmt.Sprintf(settings, Host, postgres.Port, s.Port, connections)+strings.Join(more, "\n")+"\n"))
		},
		Command: func(*Server) ([]string, error) {
			program, err := pgBouncerProgram.Find()
			return []string{program, "pgbouncer.ini"}, err
		},
		Ready: postgresIsReady,
	}
}
