package testserver

import "context"

// DumpPostgres runs pg_dump on a database of a [Postgres]. It replaces that
// database's earlier dump.
func DumpPostgres(ctx context.Context, s *Server, database string) error {
	return runPostgresTool(ctx, s, "pg_dump", "--format=custom", "--no-sync", "--file="+database+".dump", "--dbname="+PostgresURL(s.Addr(), database))
}

// RestorePostgres drops what [DumpPostgres] saved and makes it anew from the dump,
// in one transaction and under the database's clients.
func RestorePostgres(ctx context.Context, s *Server, database string) error {
	return runPostgresTool(ctx, s, "pg_restore", "--clean", "--if-exists", "--single-transaction", "--dbname="+PostgresURL(s.Addr(), database), database+".dump")
}
